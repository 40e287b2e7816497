//! Turns the entry block's parameters into slices of a few wide loads from the kernel argument segment, or of the
//! dwords that are preloaded from it.

use std::ops::Range;

use cranelift_entity::EntitySet;
use wavelift_ir::{AddressSpace, Block, Function, Node, Op, Type, Value, ValueList, field};
use wavelift_isa::abi::USER_SGPR_LIMIT;
use wavelift_isa::convention::stack_resource;
use wavelift_isa::{Feature, Target};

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
    pub fn lower(&mut self, f: &mut Function, target: &Target) {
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
        let room = preloadable_dwords(f, target);
        let (preloaded, mut rest) =
            self.wanted.split_at(self.wanted.partition_point(|wanted| wanted.dwords.end <= room));
        let mut slices = smallvec::SmallVec::<[(&Wanted, Value, u32); 16]>::new();
        for wanted in preloaded {
            let dword = |number: u32| emit(f, Op::PRELOADED, Type::I32, &[], field::REGISTER.of(number.into()));
            let dwords: smallvec::SmallVec<[Value; 4]> = wanted.dwords.clone().map(dword).collect();
            let whole = emit(f, Op::CONCAT, Type::I32.with_lanes(dwords.len() as u32), &dwords, 0);
            slices.push((wanted, whole, wanted.offset % 4));
            f.resources.preloaded = f.resources.preloaded.max(wanted.dwords.end as u8);
        }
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
        let mut note =
            |list| f.list(list).iter().filter(|&&value| value <= last).for_each(|&it| _ = self.used.insert(it));
        for data in f.blocks.values() {
            f.list(data.insts).iter().for_each(|&inst| note(f.nodes[inst].args));
            data.edges.iter().for_each(|edge| note(edge.args));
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

/// The dwords of the leading arguments that ask to be preloaded, as far as the other launch registers leave room.
fn preloadable_dwords(f: &Function, target: &Target) -> u32 {
    const PAIR: u8 = 2;
    let asking = f.arguments.iter().take_while(|argument| argument.preload && !argument.by_reference);
    let Some(last) = asking.last().filter(|_| target.has(Feature::HasKernargPreload)) else { return 0 };
    let is_read = |op: &Op| f.nodes.values().any(|node| node.op == *op);
    let pointers = 1 + [Op::DISPATCH_PACKET, Op::QUEUE, Op::DISPATCH_ID].into_iter().filter(is_read).count() as u8;
    // Whether spills need scratch is not known yet.
    let scratch = if target.has(Feature::HasArchitectedFlatScratch) { 0 } else { PAIR };
    let resource = if f.resources.calls { stack_resource(target).end } else { 0 };
    (last.offset + last.size()).div_ceil(4).min((USER_SGPR_LIMIT - PAIR * pointers - scratch - resource).into())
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
