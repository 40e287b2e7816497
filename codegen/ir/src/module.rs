//! Modules, and what a kernel takes and needs: its arguments, its interface to a driver, and its resources.

use wavelift_isa::shader::Runtime;

use crate::{Callers, Function, Globals, Type};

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
