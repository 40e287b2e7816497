//! The plain numbers and switches of a module's headers, by name.

use wavelift_isa::FloatMode;

use crate::{
    AddressSpace, Argument, Attributes, Content, Global, GlobalData, Interface, Linkage, Pointer, Resources, Visibility,
};

/// A member of a header that reads and writes as a list of numbers. An empty list is a switch that is on.
pub trait Property {
    /// Its numbers, or nothing if it is zero or off and so goes unwritten.
    fn get(&self) -> Option<Vec<u32>>;
    /// Takes these numbers, or gives `None` if they do not suit it.
    fn set(&mut self, numbers: &[u32]) -> Option<()>;
}

/// A header line, whose members are written `:name numbers`.
pub trait Properties: Clone {
    /// Its members.
    fn properties(&mut self) -> Vec<(&'static str, &mut dyn Property)>;
}

/// The pattern names every member, so that a new one cannot be forgotten here.
macro_rules! properties {
    ($($header:ident { $($member:ident),* $(; $($elsewhere:ident),*)? })*) => {$(
        impl Properties for $header {
            fn properties(&mut self) -> Vec<(&'static str, &mut dyn Property)> {
                let Self { $($member,)* $($($elsewhere: _,)*)? } = self;
                vec![$((stringify!($member), $member)),*]
            }
        }
    )*};
}

properties! {
    GlobalData { space, size, align, address, bytes, pointers, aliasee, is_optional; name, loc, content, linkage, visibility }
    Argument { offset, pointee_align, noalias, readonly, by_reference, pointee_size, preload; name, ty }
    Attributes {
        max_workgroup_size, required_workgroup_size, uniform_workgroups, wave_size, stack_argument_bytes,
        unused_services, lds_kernel_id, high_address_bits, declined_inputs, least_waves, most_waves, least_agprs,
        most_agprs, most_vgprs, most_sgprs, denormal_modes, code_align, runs_at_load, runs_at_unload,
        graphics_convention, always_inline, never_inline, is_specialized; float_mode, is_callable, runtime, shader
    }
    Interface {
        sgprs, vgprs, scalar_results, vector_results, input_address, input_enable, no_color_export, depth_export, initial_lanes,
        counted_lanes, whole_quads
    }
    FloatMode { ieee, dx10_clamp, denormals32, denormals16_64 }
    Resources {
        lds_bytes, scratch_bytes, implicit_args, last_workitem_axis, inputs, sgprs, vgprs, agprs, vcc, sgpr_spills,
        vgpr_spills, calls, calls_indirectly, grows_stack, preloaded, callee_scratch_bytes, dynamic_stack
    }
}

macro_rules! number_properties {
    ($($number:ty),*) => {$(
        impl Property for $number {
            fn get(&self) -> Option<Vec<u32>> {
                (*self != 0).then(|| vec![u32::from(*self)])
            }

            fn set(&mut self, numbers: &[u32]) -> Option<()> {
                let [number] = *numbers else { return None };
                Self::try_from(u64::from(number)).ok().map(|number| *self = number)
            }
        }
    )*};
}

number_properties!(u8, u16, u32);

impl Property for bool {
    fn get(&self) -> Option<Vec<u32>> {
        self.then(Vec::new)
    }

    fn set(&mut self, numbers: &[u32]) -> Option<()> {
        numbers.is_empty().then(|| *self = true)
    }
}

impl Property for AddressSpace {
    fn get(&self) -> Option<Vec<u32>> {
        self.0.get()
    }

    fn set(&mut self, numbers: &[u32]) -> Option<()> {
        self.0.set(numbers)
    }
}

impl Property for Option<u32> {
    fn get(&self) -> Option<Vec<u32>> {
        self.map(|number| vec![number])
    }

    fn set(&mut self, numbers: &[u32]) -> Option<()> {
        numbers.try_into().ok().map(|[number]: [u32; 1]| *self = Some(number))
    }
}

impl<const N: usize> Property for Option<[u32; N]> {
    fn get(&self) -> Option<Vec<u32>> {
        self.map(Vec::from)
    }

    fn set(&mut self, numbers: &[u32]) -> Option<()> {
        numbers.try_into().ok().map(|numbers| *self = Some(numbers))
    }
}

impl Property for Vec<u8> {
    fn get(&self) -> Option<Vec<u32>> {
        (!self.is_empty()).then(|| self.iter().map(|&byte| byte.into()).collect())
    }

    fn set(&mut self, numbers: &[u32]) -> Option<()> {
        numbers.iter().map(|&number| number.try_into().ok()).collect::<Option<_>>().map(|bytes| *self = bytes)
    }
}

/// Each pointer is three numbers: its place, its target and the bits of its addend.
impl Property for Vec<Pointer> {
    fn get(&self) -> Option<Vec<u32>> {
        let numbers = |pointer: &Pointer| [pointer.place, pointer.target.as_u32(), pointer.addend as u32];
        (!self.is_empty()).then(|| self.iter().flat_map(numbers).collect())
    }

    fn set(&mut self, numbers: &[u32]) -> Option<()> {
        let (triples, []) = numbers.as_chunks() else { return None };
        let pointer = |&[place, target, addend]: &[u32; 3]| {
            (target < u32::MAX).then(|| Pointer { place, target: Global::from_u32(target), addend: addend as i32 })
        };
        triples.iter().map(pointer).collect::<Option<_>>().map(|pointers| *self = pointers)
    }
}

type Setter = fn(&mut GlobalData);

/// The words that may follow a global's name, each with what it sets.
pub const GLOBAL_WORDS: [(&str, Setter); 7] = [
    ("constant", |data| data.content = Content::Constant),
    ("code", |data| data.content = Content::Code),
    ("exported", |data| data.linkage = Linkage::Exported),
    ("weak", |data| data.linkage = Linkage::Weak),
    ("imported", |data| data.linkage = Linkage::Imported),
    ("protected", |data| data.visibility = Visibility::Protected),
    ("hidden", |data| data.visibility = Visibility::Hidden),
];
