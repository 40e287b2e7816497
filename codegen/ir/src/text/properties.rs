//! The plain numbers and switches of a module's headers, by name.

use wavelift_isa::FloatMode;

use crate::{AddressSpace, Argument, Attributes, GlobalData, Resources};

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
    GlobalData { space, size, align; name, loc }
    Argument { offset, pointee_align, noalias, readonly, by_reference, pointee_size; name, ty }
    Attributes { max_workgroup_size, required_workgroup_size, uniform_workgroups, wave_size; float_mode }
    FloatMode { ieee, dx10_clamp, denormals32, denormals16_64 }
    Resources {
        lds_bytes, scratch_bytes, implicit_args, last_workitem_axis, inputs, sgprs, vgprs, agprs, vcc, sgpr_spills,
        vgpr_spills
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

impl Property for Option<[u32; 3]> {
    fn get(&self) -> Option<Vec<u32>> {
        self.map(Vec::from)
    }

    fn set(&mut self, numbers: &[u32]) -> Option<()> {
        numbers.try_into().ok().map(|numbers| *self = Some(numbers))
    }
}
