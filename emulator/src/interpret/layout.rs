//! Where a kernel's arguments, LDS variables and stack slots lie.

use cranelift_entity::{EntityRef, SecondaryMap};
use wavelift_ir::{AddressSpace, Function, Global, Module, Op, Value, field};
use wavelift_isa::abi::{HIDDEN_ARGUMENT_BYTES, HIDDEN_ARGUMENTS};

use crate::dispatch::{Signature, Slot};

pub(super) struct Layout {
    pub signature: Signature,
    /// The offset of the hidden arguments in the argument segment.
    pub hidden_offset: u32,
    /// For each `alloca`, and each `global` in LDS, its space and its address there.
    pub addresses: SecondaryMap<Value, Option<(AddressSpace, u32)>>,
}

impl Layout {
    pub fn new(module: &Module, f: &Function) -> Self {
        let mut addresses = SecondaryMap::new();
        let (mut lds_bytes, mut scratch_bytes) = (f.resources.lds_bytes, f.resources.scratch_bytes);
        let mut variables = Vec::new();
        for &value in f.blocks.keys().flat_map(|block| f.insts(block)) {
            let node = &f.nodes[value];
            if node.op == Op::ALLOCA {
                let (size, align) = (field::SIZE.get(node.imm) as u32, 1 << field::SLOT_ALIGN.get(node.imm));
                addresses[value] = Some((AddressSpace::PRIVATE, reserve(&mut scratch_bytes, size, align)));
            } else if node.op == Op::GLOBAL {
                variables.push((value, Global::new(field::INDEX.get(node.imm) as usize)));
            }
        }

        // Dynamic variables all start at one place, after the static ones.
        variables.retain(|&(_, global)| module.globals[global].space == AddressSpace::LOCAL);
        let mut offsets = SecondaryMap::<Global, Option<u32>>::new();
        let mut dynamic_align = 1;
        for &(_, global) in &variables {
            let data = &module.globals[global];
            if data.size == 0 {
                dynamic_align = dynamic_align.max(data.align);
            } else {
                offsets[global].get_or_insert_with(|| reserve(&mut lds_bytes, data.size, data.align));
            }
        }
        let dynamic = reserve(&mut lds_bytes, 0, dynamic_align);
        for (value, global) in variables {
            addresses[value] = Some((AddressSpace::LOCAL, offsets[global].unwrap_or(dynamic)));
        }

        let explicit: Vec<_> = f.arguments.iter().map(|arg| Slot { offset: arg.offset, size: arg.size() }).collect();
        let hidden_offset = f.hidden_arguments_offset();
        let hidden = HIDDEN_ARGUMENTS.iter().map(|&(kind, offset, size)| {
            (kind.to_owned(), Slot { offset: hidden_offset.saturating_add(offset), size })
        });
        let signature = Signature {
            explicit,
            hidden: hidden.collect(),
            kernarg_bytes: hidden_offset.saturating_add(HIDDEN_ARGUMENT_BYTES),
            lds_bytes,
            scratch_bytes,
            dynamic_stack: false,
            max_workgroup_size: f.attributes.max_workgroup_size,
            required_workgroup_size: f.attributes.required_workgroup_size,
        };
        Self { signature, hidden_offset, addresses }
    }
}

/// Takes `size` more bytes and gives their offset. The total saturates, and the launch then refuses it.
fn reserve(total: &mut u32, size: u32, align: u32) -> u32 {
    let offset = total.checked_next_multiple_of(align.max(1)).unwrap_or(u32::MAX);
    *total = offset.saturating_add(size);
    offset
}
