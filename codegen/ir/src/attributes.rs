//! What a front end says of a kernel or a function, beside its code.

use std::ops::RangeInclusive;

use wavelift_isa::shader::{Runtime, Shader};
use wavelift_isa::{FloatMode, Target};

use crate::Function;

/// The promises and settings of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attributes {
    /// How it computes with floats.
    pub float_mode: FloatMode,
    /// Set if the hardware may flush denormals that `float_mode` keeps, so that code must be right either way. A kernel
    /// starts with these modes for f32 and for the other types: bit 0 keeps operands, and bit 1 results.
    pub denormal_modes: Option<[u32; 2]>,
    /// The most work-items in a workgroup.
    pub max_workgroup_size: u32,
    /// The workgroup size that every launch must have.
    pub required_workgroup_size: Option<[u32; 3]>,
    /// Whether the grid is always a whole number of workgroups.
    pub uniform_workgroups: bool,
    /// The lanes of the wave that it is written for, or 0 if any will do.
    pub wave_size: u32,
    /// Whether it is a function that code calls, and not a kernel.
    pub is_callable: bool,
    /// Whether it is called by the graphics convention, and not by the standard one.
    pub graphics_convention: bool,
    /// Whether it asks to be inlined. Every definition that the linker may put in its place must then mean the same.
    pub always_inline: bool,
    /// Whether it must not be inlined.
    pub never_inline: bool,
    /// Whether some arguments have become constants since its front end chose which loops to unroll.
    pub is_specialized: bool,
    /// The bytes of a function's arguments that come on the stack.
    pub stack_argument_bytes: u32,
    /// A bit for each of [`SERVICES`](wavelift_isa::abi::SERVICES) that it does without.
    pub unused_services: u8,
    /// The kernel's row in the table by which LLVM's functions find their LDS.
    pub lds_kernel_id: Option<u32>,
    /// The high half of the addresses that have only their low one.
    pub high_address_bits: u32,
    /// That of its module, which linking copies here.
    pub runtime: Runtime,
    /// Its stage, if it is a shader.
    pub shader: Option<Shader>,
    /// Outside HSA: a bit for each `abi::Input` that it asks the loader to leave out.
    pub declined_inputs: u16,
    /// The fewest waves that it wishes to share a SIMD, or 0. This and the following give way to what the code needs.
    pub least_waves: u32,
    /// The most such waves, if it has a wish for the fewest.
    pub most_waves: Option<u32>,
    /// How many of its vector registers it wishes to keep for AGPRs.
    pub least_agprs: u32,
    /// The most AGPRs that it wishes to have.
    pub most_agprs: Option<u32>,
    /// The most VGPRs that it wishes to have. Where there are AGPRs, the two together may be twice as many.
    pub most_vgprs: Option<u32>,
    /// The most SGPRs that it wishes to have, the special ones included.
    pub most_sgprs: Option<u32>,
    /// The base-2 logarithm of the alignment that its code asks for.
    pub code_align: u8,
    /// Whether it is the kernel that the runtime launches once it has loaded the code object.
    pub runs_at_load: bool,
    /// The same before it unloads it.
    pub runs_at_unload: bool,
}

impl Attributes {
    /// The most work-items in any workgroup.
    pub const WORKGROUP_SIZE_LIMIT: u32 = 1024;

    /// The greatest `code_align`, which every kernel has.
    pub const CODE_ALIGN_LIMIT: u8 = 8;

    /// What is wrong when [`has_sound_sizes`](Self::has_sound_sizes) is false.
    pub const UNSOUND_SIZES: &str = "the workgroup size is 0, over the limit of 1024, or over the kernel's own maximum";

    /// The most work-items that a launch can put in a workgroup.
    pub fn largest_workgroup(&self) -> u32 {
        self.required_workgroup_size
            .map_or(self.max_workgroup_size, |size| size.into_iter().fold(1, u32::saturating_mul))
    }

    /// Whether it is a shader, or a function that shaders call. Such code gets no implicit arguments.
    pub fn is_graphics(&self) -> bool {
        self.shader.is_some() || self.graphics_convention
    }

    /// Whether it wishes for fewer registers than its workgroup size leaves.
    pub fn has_register_wishes(&self) -> bool {
        self.least_waves.max(self.least_agprs) > 0 || self.most_agprs.or(self.most_vgprs).or(self.most_sgprs).is_some()
    }

    /// Whether some launch can have the workgroup size that they ask for.
    pub fn has_sound_sizes(&self) -> bool {
        let required = self.required_workgroup_size.into_iter().flatten().fold(1, u32::saturating_mul);
        (1..=self.max_workgroup_size).contains(&required) && self.max_workgroup_size <= Self::WORKGROUP_SIZE_LIMIT
    }
}

impl Function {
    /// How many waves it wishes to share a SIMD. As in LLVM, a wish that its workgroups cannot meet counts as none.
    pub fn wished_waves(&self, target: &Target) -> Option<RangeInclusive<u32>> {
        let Attributes { least_waves, most_waves, max_workgroup_size, .. } = self.attributes;
        let possible = || {
            let least = target.least_waves(max_workgroup_size);
            match self.resources.lds_bytes {
                0 => least..=target.max_waves(),
                bytes => least..=target.waves_by_workgroups(max_workgroup_size, bytes),
            }
        };
        let most_waves = most_waves.unwrap_or(target.max_waves());
        let is_sound = least_waves > 0 && (least_waves..=target.max_waves()).contains(&most_waves);
        (is_sound && possible().contains(&least_waves)).then_some(least_waves..=most_waves)
    }
}

impl Default for Attributes {
    fn default() -> Self {
        Self {
            float_mode: FloatMode::default(),
            denormal_modes: None,
            code_align: 0,
            runs_at_load: false,
            runs_at_unload: false,
            max_workgroup_size: Self::WORKGROUP_SIZE_LIMIT,
            required_workgroup_size: None,
            uniform_workgroups: false,
            wave_size: 0,
            is_callable: false,
            graphics_convention: false,
            always_inline: false,
            never_inline: false,
            is_specialized: false,
            stack_argument_bytes: 0,
            unused_services: 0,
            lds_kernel_id: None,
            high_address_bits: 0,
            runtime: Runtime::Hsa,
            shader: None,
            declined_inputs: 0,
            least_waves: 0,
            most_waves: None,
            least_agprs: 0,
            most_agprs: None,
            most_vgprs: None,
            most_sgprs: None,
        }
    }
}
