//! The part of the prepare stage that needs the whole module: which calls stay, which implicit arguments each must
//! pass, where the LDS variables lie that functions use, and which addresses come from the loader.

mod check;

use std::cmp::Reverse;

use wavelift_ir::call_graph::{CallGraph, references};
use wavelift_ir::{AddressSpace, Function, Global, Linkage, Module, Op, Result, Stage, Value, field};
use wavelift_isa::Target;

use crate::expand::linkage::{self, Implicit};
use crate::expand::stack;
use crate::inline;

/// Readies the kernels and functions of `module` for [`Prepare`](crate::Prepare), unless they have been through it.
/// With `optimise` it first inlines.
pub fn link(module: &mut Module, target: &Target, optimise: bool) -> Result<()> {
    let has_functions = module.functions.iter().any(|f| f.attributes.is_callable);
    // An exported function keeps its LDS when the calls to it have been inlined.
    let has_owner = has_functions && module.functions.iter().any(is_calling_kernel);
    if optimise && has_functions && module.functions.iter().all(|f| f.stage == Stage::Translate) {
        inline::run(module, target);
    }
    for f in &mut module.functions {
        f.attributes.runtime = module.runtime;
        check::runtime(f, target)?;
    }
    let is_new = |f: &&mut Function| f.stage == Stage::Translate;
    module.functions.iter_mut().filter(is_new).for_each(note_calls_and_lower_stack);
    if module.functions.iter().any(|f| f.resources.calls || f.attributes.is_callable) {
        module.functions.iter().try_for_each(|f| check::convention(f, target))?;
        place_shared_lds(module, target, has_owner)?;
        let needs = implicit_needs(module, target);
        for f in module.functions.iter_mut().filter(is_new) {
            linkage::lower_calls(f, target, |f, address| {
                if f.attributes.is_graphics() {
                    return Some(Implicit::default());
                }
                callee(f, address).map(|global| needs[global.as_u32() as usize])
            });
        }
    }
    if module.globals.values().any(|data| data.is_preemptible()) {
        module.functions.iter_mut().filter(is_new).for_each(|f| linkage::load_addresses(f, &module.globals));
    }
    Ok(())
}

fn is_calling_kernel(f: &Function) -> bool {
    !f.attributes.is_callable && (f.resources.calls || calls(f).next().is_some())
}

/// One walk over the nodes serves both, since most kernels need neither.
fn note_calls_and_lower_stack(f: &mut Function) {
    let found = f.nodes.values().map(|node| (node.op == Op::CALL, stack::is_wanted(node)));
    let (calls_any, grows_stack) = found.fold((false, false), |all, own| (all.0 | own.0, all.1 | own.1));
    if grows_stack {
        stack::lower(f);
    }
    f.resources.calls = calls_any;
    f.resources.calls_indirectly = calls_any && calls(f).any(|call| callee(f, f.args(call)[0]).is_none());
}

/// A function is compiled once for all kernels, so they must agree on its variables. The most aligned come first.
fn place_shared_lds(module: &mut Module, target: &Target, has_owner: bool) -> Result<()> {
    let functions = module.functions.iter().filter(|f| f.attributes.is_callable && f.stage == Stage::Translate);
    let mut shared: Vec<_> = functions.flat_map(references).collect();
    shared.retain(|&global| module.globals[global].space == AddressSpace::LOCAL);
    // Dynamic LDS follows all the rest, so they must then agree on their own variables too.
    if shared.iter().any(|&global| module.globals[global].size == 0) {
        shared.extend(module.functions.iter().filter(|f| f.resources.calls).flat_map(references));
        shared.retain(|&global| module.globals[global].space == AddressSpace::LOCAL);
    }
    shared.sort_unstable_by_key(|&global| {
        (module.globals[global].size == 0, Reverse(module.globals[global].align), global.as_u32())
    });
    shared.dedup();
    let mut end = 0_u64;
    for global in shared {
        let data = &mut module.globals[global];
        let address = end.next_multiple_of(data.align.into());
        end = address + u64::from(data.size);
        let fault = match () {
            _ if !has_owner => "is used by a function that no kernel of the module calls, which is not supported",
            _ if end > target.lds_bytes().into() => "lies past the limit of LDS",
            _ => {
                data.address = Some(address as u32);
                continue;
            }
        };
        return Err(data.loc.error(format!("the LDS variable `{}` {fault}", data.name)));
    }
    Ok(())
}

/// What a call to each global must pass. A weak function may give way to one that reads anything.
fn implicit_needs(module: &Module, target: &Target) -> Vec<Implicit> {
    let graph = CallGraph::new(module);
    let own = |f: &Function| match f.resources.calls_indirectly || f.stage > Stage::Translate {
        true => Implicit::ALL,
        false => {
            nodes(f).map(|inst| Implicit::read_by(&f.nodes[inst], target)).fold(Implicit::default(), Implicit::and)
        }
    };
    let mut needs: Vec<_> = module.functions.iter().map(own).collect();
    let weak = module.globals.iter().filter(|(_, data)| data.linkage == Linkage::Weak);
    weak.filter_map(|(global, _)| graph.bodies[global]).for_each(|body| needs[body] = Implicit::ALL);
    graph.propagate(&mut needs, Implicit::ALL, Implicit::and);
    module.globals.keys().map(|global| graph.bodies[global].map_or(Implicit::ALL, |body| needs[body])).collect()
}

/// The instructions of all blocks, in order.
pub fn nodes(f: &Function) -> impl DoubleEndedIterator<Item = Value> {
    f.blocks.keys().flat_map(|block| f.insts(block)).copied()
}

/// The calls among those.
pub fn calls(f: &Function) -> impl Iterator<Item = Value> {
    nodes(f).filter(|&inst| f.nodes[inst].op == Op::CALL)
}

/// What an address names, if a call to it is direct.
pub fn callee(f: &Function, address: Value) -> Option<Global> {
    let node = &f.nodes[address];
    (node.op == Op::GLOBAL).then(|| Global::from_u32(field::INDEX.get(node.imm) as u32))
}
