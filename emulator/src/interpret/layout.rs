//! Where a kernel's arguments and the module's variables and functions lie.

use cranelift_entity::SecondaryMap;
use wavelift_ir::{AddressSpace, Content, Global, Linkage, Module, Op};
use wavelift_isa::abi::{hidden_argument_bytes, hidden_arguments};

use super::frame::{Body, named_globals};
use crate::dispatch::{Signature, Slot};
use crate::error::{Error, Result};
use crate::memory::{Memory, REGION_LIMIT};

const POINTER_BYTES: usize = 8;
/// How far each variation moves the variables in LDS.
const VARIATION_GAP: u32 = 100;

pub(super) struct Layout {
    pub signature: Signature,
    /// The offset of the hidden arguments in the argument segment.
    pub hidden_offset: u32,
    pub globals: SecondaryMap<Global, Option<Home>>,
}

/// Where a variable or a function lies.
#[derive(Clone, Copy)]
pub(super) struct Home {
    pub space: AddressSpace,
    pub address: u64,
    /// The address of its entry in the global offset table.
    pub entry: u64,
}

impl Layout {
    /// The first of `bodies` is the kernel. Puts the variables outside LDS in `memory`, if it names any.
    pub fn new(module: &Module, bodies: &[Body], memory: &mut Memory, variation: u8) -> Result<Self> {
        let (f, mut globals) = (bodies[0].f, SecondaryMap::new());
        let named = bodies.iter().flat_map(|body| named_globals(body.f));
        let (mut in_lds, others): (Vec<_>, Vec<_>) =
            named.partition(|&global| module.globals[global].space == AddressSpace::LOCAL);
        if !others.is_empty() {
            map_globals(module, &mut globals, memory)?;
        }

        // Dynamic variables all start at one place, after the static ones.
        let is_dynamic = |global: &Global| module.globals[*global].size == 0;
        let dynamic_align =
            in_lds.iter().filter(|global| is_dynamic(global)).map(|&global| module.globals[global].align).max();
        let gap = if in_lds.is_empty() { 0 } else { u32::from(variation) * VARIATION_GAP };
        let mut lds_bytes = f.resources.lds_bytes.saturating_add(gap);
        if variation % 2 == 1 {
            in_lds.reverse();
        }
        in_lds.sort_by_key(is_dynamic);
        for global in in_lds {
            let data = &module.globals[global];
            let align = dynamic_align.filter(|_| is_dynamic(&global)).unwrap_or(data.align);
            globals[global].get_or_insert_with(|| Home {
                space: AddressSpace::LOCAL,
                address: reserve(&mut lds_bytes, data.size, align).into(),
                entry: 0,
            });
        }
        // There is room for one frame of each function. The launch adds a stack for recursion.
        let scratch_bytes = match bodies {
            [kernel] => kernel.frame_bytes,
            _ => bodies.iter().map(Body::top).fold(0, u32::saturating_add),
        };

        let explicit: Vec<_> = f.arguments.iter().map(|arg| Slot { offset: arg.offset, size: arg.size() }).collect();
        let hidden_offset = f.hidden_arguments_offset();
        let hidden = hidden_arguments(module.code_object_version, f.attributes.unused_services)
            .map(|(kind, offset, size)| (kind.to_owned(), Slot { offset: hidden_offset.saturating_add(offset), size }));
        let signature = Signature {
            explicit,
            hidden: hidden.collect(),
            kernarg_bytes: hidden_offset.saturating_add(hidden_argument_bytes(module.code_object_version)),
            lds_bytes,
            scratch_bytes,
            dynamic_stack: bodies.len() > 1
                || f.resources.grows_stack
                || f.nodes.values().any(|node| node.op == Op::STACK_TOP),
            max_workgroup_size: f.attributes.max_workgroup_size,
            required_workgroup_size: f.attributes.required_workgroup_size,
        };
        Ok(Self { signature, hidden_offset, globals })
    }
}

/// Gives each variable outside LDS a region with its initial value, and each function an empty one for its address.
fn map_globals(module: &Module, homes: &mut SecondaryMap<Global, Option<Home>>, memory: &mut Memory) -> Result<()> {
    let defined = || {
        module.globals.iter().filter(|(_, data)| data.space != AddressSpace::LOCAL && data.linkage != Linkage::Imported)
    };
    if defined().map(|(_, data)| data.size as usize).sum::<usize>() > REGION_LIMIT {
        return Err(Error::Launch(format!("the global variables are past the limit of {REGION_LIMIT} bytes")));
    }
    for (global, data) in defined() {
        let (name, mut bytes) = (format!("`{}`", data.name), data.bytes.clone());
        bytes.resize(data.size as usize, 0);
        let writable = 0..if data.content == Content::Variable { bytes.len() } else { 0 };
        let address = memory.map(name.clone(), bytes, data.align.max(1) as usize, writable);
        let entry = memory.map(format!("the address of {name}"), address.to_le_bytes().into(), POINTER_BYTES, 0..0);
        homes[global] = Some(Home { space: AddressSpace::GLOBAL, address, entry });
    }
    // What another module defines is at address 0.
    let address = |global| homes[global].map_or(0, |home: Home| home.address);
    for (global, pointer) in
        defined().flat_map(|(global, data)| data.pointers.iter().map(move |pointer| (global, pointer)))
    {
        let value = address(pointer.target).wrapping_add_signed(pointer.addend.into());
        let place = memory.region_mut(address(global)).iter_mut().skip(pointer.place as usize);
        place.zip(value.to_le_bytes()).for_each(|(to, from)| *to = from);
    }
    Ok(())
}

/// Takes `size` more bytes and gives their offset. The total saturates, and the launch then refuses it.
pub(super) fn reserve(total: &mut u32, size: u32, align: u32) -> u32 {
    let offset = total.checked_next_multiple_of(align.max(1)).unwrap_or(u32::MAX);
    *total = offset.saturating_add(size);
    offset
}
