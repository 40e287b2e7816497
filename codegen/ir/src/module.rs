//! Modules, and what a kernel has beside its code.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use wavelift_isa::shader::{Runtime, Shader};
use wavelift_isa::{FloatMode, Target};

use crate::{Callers, Function, Globals, Type};

/// The last stage of the pipeline that a function has been through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Generic IR, as read or built.
    #[default]
    Translate,
    /// Integers for pointers, a canonical graph, and divergence marked.
    Prepare,
    /// Simplified.
    Simplify,
    /// Only operations that the processor has.
    Legalize,
    /// Machine IR, with a bank for each value.
    Select,
    /// Modifiers and fused forms folded in.
    Fold,
    /// Divergent control flow turned into masks.
    Linearize,
    /// Instructions in their final order.
    Schedule,
    /// Instructions on physical registers.
    Allocate,
    /// With waits, hazards and encodings settled.
    Finish,
}

impl Stage {
    /// Every stage in order, with its name in IR text and on the command line.
    pub const ALL: [(Self, &str); 10] = [
        (Self::Translate, "translate"),
        (Self::Prepare, "prepare"),
        (Self::Simplify, "simplify"),
        (Self::Legalize, "legalize"),
        (Self::Select, "select"),
        (Self::Fold, "fold"),
        (Self::Linearize, "linearize"),
        (Self::Schedule, "schedule"),
        (Self::Allocate, "allocate"),
        (Self::Finish, "finish"),
    ];
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(Self::ALL[*self as usize].1)
    }
}

impl FromStr for Stage {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let stage = Self::ALL.iter().find(|(_, own)| *own == name).map(|(stage, _)| *stage);
        stage.ok_or_else(|| format!("the stages are {}", Self::ALL.map(|(_, name)| name).join(", ")))
    }
}

/// The name that LLVM IR and `.wl` text write as `quoted`, where `\` takes two hexadecimal digits or another `\`.
/// Nothing, if that is not UTF-8 or holds a NUL, which no symbol can.
pub fn unescape(quoted: &str) -> Option<String> {
    String::from_utf8(unescape_bytes(quoted)).ok().filter(|name| !name.contains('\0'))
}

/// The bytes of a string that is written with the escapes of [`unescape`].
pub fn unescape_bytes(quoted: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::with_capacity(quoted.len()), quoted);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let code = escaped.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(code.unwrap_or(b'\\'));
        rest = if code.is_some() { &escaped[2..] } else { escaped.strip_prefix('\\').unwrap_or(escaped) };
    }
    bytes.extend(rest.bytes());
    bytes
}

/// Kernels, functions and variables that make one code object.
#[derive(Clone, Debug)]
pub struct Module {
    /// The kernels, and the bodies of the functions.
    pub functions: Vec<Function>,
    /// The variables and the functions.
    pub globals: Globals,
    /// 4, 5 or 6.
    pub code_object_version: u8,
    /// Who loads it. Only HSA has code objects; the others take relocatable ones.
    pub runtime: Runtime,
    /// The lines of Rust that built its kernels.
    pub callers: Callers,
}

impl Default for Module {
    fn default() -> Self {
        let (functions, globals, callers) = Default::default();
        Self { functions, globals, code_object_version: 6, runtime: Runtime::Hsa, callers }
    }
}

/// An explicit argument of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Argument {
    /// Its name, or nothing.
    pub name: String,
    /// Its type as declared.
    pub ty: Type,
    /// Its offset in the kernel argument segment.
    pub offset: u32,
    /// The base-2 logarithm of the alignment of what it points to.
    pub pointee_align: u8,
    /// No other argument reaches the memory that it does, if the kernel writes that memory.
    pub noalias: bool,
    /// The kernel does not write through it.
    pub readonly: bool,
    /// The segment holds what it points to, and not the pointer, which is in the constant address space.
    pub by_reference: bool,
    /// If it is passed by reference: the bytes that it points to.
    pub pointee_size: u32,
    /// It should arrive in SGPRs, if those before it do and the processor can do that.
    pub preload: bool,
}

impl Argument {
    /// The bytes that it takes in the segment.
    pub fn size(&self) -> u32 {
        if self.by_reference { self.pointee_size } else { self.ty.stride() }
    }

    /// Its alignment in the segment, in bytes.
    pub fn alignment(&self) -> u32 {
        if self.by_reference { 1 << self.pointee_align.min(31) } else { self.ty.alignment() }
    }
}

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
        let float_mode = FloatMode::default();
        Self {
            float_mode,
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

/// Where a shader meets its driver. It is all 0 for anything else.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interface {
    /// The SGPRs that are filled at launch, with those that the runtime puts before the arguments.
    pub sgprs: u8,
    /// The VGPRs that are.
    pub vgprs: u8,
    /// How many of the operands of `ret`, from the first on, go in SGPRs.
    pub scalar_results: u8,
    /// How many follow those, and go in VGPRs.
    pub vector_results: u8,
    /// A pixel shader's `SPI_PS_INPUT_ADDR`.
    pub input_address: u16,
    /// Its `SPI_PS_INPUT_ENA`.
    pub input_enable: u16,
    /// Whether it is declared to export no colour.
    pub no_color_export: bool,
    /// Whether it is declared to export depth.
    pub depth_export: bool,
    /// The halves of the mask of lanes that it turns on first, in place of those that it is launched with.
    pub initial_lanes: Option<[u32; 2]>,
    /// Or else the SGPR that says how many of the lowest lanes those are, and where its seven bits start.
    pub counted_lanes: Option<[u32; 2]>,
    /// Prepare: whether it then turns on the helpers that complete their quads.
    pub whole_quads: bool,
}

impl Interface {
    /// Whether the shader runs on into its driver's epilogue.
    pub fn has_results(&self) -> bool {
        self.scalar_results != 0 || self.vector_results != 0
    }
}

/// What a kernel needs from the hardware, filled in by the stages that find it out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    /// Prepare: bytes of static LDS.
    pub lds_bytes: u32,
    /// Prepare, then allocate: bytes of scratch per work-item.
    pub scratch_bytes: u32,
    /// Prepare: whether it reads the hidden arguments.
    pub implicit_args: bool,
    /// Prepare: the last dimension whose work-item id it reads, 0 to 2.
    pub last_workitem_axis: u8,
    /// Allocate: the launch registers that it reads, a bit for each value of the `:input` field.
    pub inputs: u16,
    /// Allocate: one more than its highest numbered SGPR.
    pub sgprs: u16,
    /// Allocate: one more than its highest VGPR.
    pub vgprs: u16,
    /// Allocate: one more than its highest AGPR.
    pub agprs: u16,
    /// Allocate: whether it uses VCC.
    pub vcc: bool,
    /// Allocate: spilled SGPRs.
    pub sgpr_spills: u32,
    /// Allocate: spilled VGPRs.
    pub vgpr_spills: u32,
    /// Prepare: whether it calls a function.
    pub calls: bool,
    /// Prepare: whether it calls one through a pointer.
    pub calls_indirectly: bool,
    /// Prepare: whether it takes stack beyond its frame as it runs.
    pub grows_stack: bool,
    /// Prepare: how many dwords of a kernel's arguments arrive in SGPRs.
    pub preloaded: u8,
    /// Allocate, for a kernel: bytes of scratch per work-item for the frames of its callees.
    pub callee_scratch_bytes: u32,
    /// Allocate, for a kernel: whether those may need more, by recursion or because they are not known.
    pub dynamic_stack: bool,
}
