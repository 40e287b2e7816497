//! Makes the graph reducible, without copying code.
//!
//! Every edge to an entry of a cycle that has several goes to a new header instead, which passes control on by a
//! selector. Each entry can be reached from outside without passing the cycle, so definitions still dominate their uses.
//! One round takes the outermost such cycles in each loop, in time linear in the graph and the headers' parameters.

use cranelift_entity::SecondaryMap;
use wavelift_ir::cfg::Cfg;
use wavelift_ir::{Block, Function, Loc, Op, Result, Type};

use crate::canonical::gather;
use crate::edit::Editor;
use crate::switch::Switches;
use crate::tidy;

/// How deep cycles with several entries may lie within one another.
const NESTING_LIMIT: usize = 64;

/// For each block, the first block of its component.
type Components = SecondaryMap<Block, Option<Block>>;

pub fn run(f: &mut Function, switches: &mut Switches, editor: &mut Editor) -> Result<()> {
    for round in 0.. {
        if editor.cfg.irreducible_at().is_none() {
            break;
        }
        if round == NESTING_LIMIT {
            return Err(f.loc.error(format!("loops with several ways in nest past the limit of {NESTING_LIMIT}")));
        }
        let (components, entries) = find_entries(&editor.cfg);
        for entries in entries.chunk_by(|a, b| components[*a] == components[*b]).filter(|entries| entries.len() > 1) {
            add_header(f, &editor.cfg, &components, entries);
        }
        switches.lower(f)?;
        tidy::run(f, editor);
    }
    Ok(())
}

/// The edges into `block` that do not close one of its loops.
fn forward_edges(cfg: &Cfg, block: Block) -> impl Iterator<Item = &(Block, usize)> {
    cfg.preds(block).iter().filter(move |(pred, _)| !cfg.dominates(block, *pred))
}

/// The strongly connected components of the forward edges, and their entries in turn. They are found as by Kosaraju:
/// backwards from each block in reverse postorder.
fn find_entries(cfg: &Cfg) -> (Components, Vec<Block>) {
    let (mut components, mut entries, mut stack) = (Components::new(), Vec::new(), Vec::new());
    for &first in cfg.reverse_postorder() {
        if *components[first].get_or_insert(first) == first {
            stack.push(first);
        }
        while let Some(block) = stack.pop() {
            let mut is_entry = false;
            for &(pred, _) in forward_edges(cfg, block) {
                stack.extend(components[pred].is_none().then_some(pred));
                is_entry |= *components[pred].get_or_insert(first) != first;
            }
            entries.extend(is_entry.then_some(block));
        }
    }
    (components, entries)
}

/// The header takes the selector, then the parameters of each entry.
fn add_header(f: &mut Function, cfg: &Cfg, components: &Components, entries: &[Block]) {
    let header = f.add_block();
    let mut operands = vec![f.add_param(header, Type::I32, Loc::NONE)];
    let mut unset = operands.clone();
    for &entry in entries {
        let mut args = f.params(entry).to_vec();
        for arg in &mut args {
            let node = f.nodes[*arg];
            *arg = f.add_param(header, node.ty, node.loc);
            unset.push(f.make(Op::UNDEF, node.ty, &[], 0, Loc::NONE));
        }
        f.add_edge(header, entry, &args);
    }
    let mut first = 1;
    for (number, &entry) in (0..).zip(entries) {
        let mut args = unset.clone();
        args[0] = f.constant(Type::I32, number);
        for is_inner in [false, true] {
            let edges =
                forward_edges(cfg, entry).filter(|(pred, _)| (components[*pred] == components[entry]) == is_inner);
            let (block, _) = gather(f, entry, edges);
            args[first..][..f.params(block).len()].copy_from_slice(f.params(block));
            f.append(block, Op::JUMP, Type::VOID, &[], 0, Loc::NONE);
            f.add_edge(block, header, &args);
        }
        first += f.params(entry).len();
        operands.extend((number > 0).then_some(args[0]));
    }
    f.append(header, Op::SWITCH, Type::VOID, &operands, 0, Loc::NONE);
}
