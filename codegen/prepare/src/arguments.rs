//! Turns the entry block's parameters into slices of a few wide loads from the kernel argument segment.

use std::ops::Range;

use cranelift_entity::EntitySet;
use wavelift_ir::{AddressSpace, Block, Function, Node, Op, Type, Value, ValueList, field};

/// The widths of scalar loads, in dwords.
const WIDTHS: [u32; 5] = [1, 2, 4, 8, 16];
/// The segment's alignment in bytes. A load may run on to a multiple of it, since that is in the same page.
const SEGMENT_ALIGN: u32 = 16;

#[derive(Default)]
pub struct Arguments {
    used: EntitySet<Value>,
    wanted: Vec<Wanted>,
    /// The arguments that are passed by reference and used, with their offsets.
    referenced: Vec<(Value, u32)>,
    insts: Vec<Value>,
}

/// An argument that is used.
struct Wanted {
    param: Value,
    offset: u32,
    dwords: Range<u32>,
    pointee_align: u8,
}

impl Arguments {
    pub fn lower(&mut self, f: &mut Function) {
        self.find_wanted(f);
        f.blocks[Block::ENTRY].params = ValueList::new();
        if self.wanted.is_empty() && self.referenced.is_empty() {
            return;
        }
        self.insts.clear();
        let mut emit = |f: &mut Function, op, ty, args: &[Value], imm| {
            self.insts.push(f.make(op, ty, args, imm, f.loc));
            self.insts[self.insts.len() - 1]
        };
        let segment = emit(f, Op::KERNARG_SEGMENT, Type::I64, &[], 0);
        let readable = f.argument_bytes().next_multiple_of(SEGMENT_ALIGN) / 4;
        let within = field::NUW.mask() | field::INBOUNDS.mask();
        let mut rest = &self.wanted[..];
        let mut slices = smallvec::SmallVec::<[(&Wanted, Value, u32); 16]>::new();
        while !rest.is_empty() {
            let (window, count) = choose_window(rest, readable);
            let start = window.start * 4;
            let offset = f.constant(Type::I64, start.into());
            let address = if start == 0 { segment } else { emit(f, Op::IADD, Type::I64, &[segment, offset], within) };
            let access = field::SPACE.of(AddressSpace::CONSTANT.0.into())
                | field::ALIGN.of((start | SEGMENT_ALIGN).trailing_zeros().into())
                | field::INVARIANT.mask();
            let load = emit(f, Op::LOAD, Type::I32.with_lanes(window.len() as u32), &[address], access);
            slices.extend(rest[..count].iter().map(|wanted| (wanted, load, wanted.offset - start)));
            rest = &rest[count..];
        }
        // Each parameter's node becomes the instruction that gives its value, so that its uses need no change.
        for (wanted, load, offset) in slices {
            let (mut op, mut operand, mut imm) = (Op::SLICE, load, field::AT.of(u64::from(offset) * 8));
            let node = f.nodes[wanted.param];
            if wanted.pointee_align != 0 {
                operand = f.make(op, node.ty, &[operand], imm, node.loc);
                self.insts.push(operand);
                (op, imm) = (Op::ASSUME_ZEROS, field::ZEROS.of((1 << wanted.pointee_align.min(31)) - 1));
            }
            f.nodes[wanted.param] = Node { op, imm, args: ValueList::from_slice(&[operand], &mut f.lists), ..node };
            self.insts.push(wanted.param);
        }
        for &(param, offset) in &self.referenced {
            let offset = f.constant(Type::I64, offset.into());
            let args = ValueList::from_slice(&[segment, offset], &mut f.lists);
            f.nodes[param] = Node { op: Op::IADD, imm: within, args, ..f.nodes[param] };
            self.insts.push(param);
        }
        self.insts.extend_from_slice(f.insts(Block::ENTRY));
        f.blocks[Block::ENTRY].insts = ValueList::from_slice(&self.insts, &mut f.lists);
    }

    fn find_wanted(&mut self, f: &Function) {
        self.used.clear();
        self.wanted.clear();
        self.referenced.clear();
        let Some(&last) = f.params(Block::ENTRY).iter().max() else { return };
        for data in f.blocks.values() {
            let operands = f.list(data.insts).iter().map(|&inst| f.nodes[inst].args);
            for list in operands.chain(data.edges.iter().map(|edge| edge.args)) {
                self.used.extend(f.list(list).iter().copied().filter(|&value| value <= last));
            }
        }
        for (&param, argument) in f.params(Block::ENTRY).iter().zip(&f.arguments) {
            if self.used.contains(param) && argument.by_reference {
                self.referenced.push((param, argument.offset));
            } else if self.used.contains(param) {
                let (offset, pointee_align) = (argument.offset, argument.pointee_align);
                let dwords = offset / 4..(offset + argument.ty.bytes()).div_ceil(4);
                self.wanted.push(Wanted { param, offset, dwords, pointee_align });
            }
        }
        self.wanted.sort_unstable_by_key(|wanted| wanted.offset);
    }
}

/// Gives the one `ret` of a function its return address.
pub fn add_return_address(f: &mut Function) {
    let register = field::REGISTER.of(wavelift_isa::convention::RETURN_ADDRESS.index.into());
    let address = f.make(Op::SGPR_ARGUMENT, Type::I64, &[], register, f.loc);
    f.blocks[Block::ENTRY].insts.insert(0, address, &mut f.lists);
    let ret = f.terminator(f.blocks.last().expect("a function has a block").0);
    f.nodes[ret].args.insert(0, address, &mut f.lists);
}

/// The dwords of the next load, and how many of `wanted` it holds: the widest load that is mostly needed.
fn choose_window(wanted: &[Wanted], readable: u32) -> (Range<u32>, usize) {
    let first = &wanted[0].dwords;
    let mut best = None;
    for width in WIDTHS {
        // An even start keeps 64-bit arguments in aligned pairs of registers.
        let start = if width > 2 { first.start & !1 } else { first.start };
        let held = wanted.iter().take_while(|wanted| wanted.dwords.end <= start + width);
        let (count, needed, _) = held.fold((0, 0, start), |(count, needed, end), Wanted { dwords, .. }| {
            (count + 1, needed + dwords.end.saturating_sub(dwords.start.max(end)), dwords.end.max(end))
        });
        if count > 0 && start + width <= readable && (best.is_none() || needed * 8 > width * 5) {
            best = Some((start..start + width, count));
        }
    }
    best.unwrap_or((first.clone(), 1))
}
