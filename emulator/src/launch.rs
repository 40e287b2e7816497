//! What to run a kernel on, and what comes back.

use half::{bf16, f16};

/// A kernel's name, grid and arguments.
///
/// ```
/// use wavelift_emulator::{Arg, Launch};
///
/// let launch = Launch::new("scale", [4, 1, 1], [64, 1, 1]).arg(Arg::buffer(&[1.0f32; 256])).arg(2.5f32);
/// assert_eq!(launch.args[1], Arg::Value(2.5f32.to_le_bytes().to_vec()));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The kernel's name.
    pub kernel: String,
    /// Workgroups in x, y and z.
    pub grid: [u32; 3],
    /// Work-items per workgroup in x, y and z.
    pub block: [u32; 3],
    /// Dynamic LDS, on top of the kernel's static LDS.
    pub shared_bytes: u32,
    /// Scratch per work-item on top of the fixed size, for a kernel with a dynamic stack.
    pub stack_bytes: u32,
    /// The explicit arguments, in order.
    pub args: Vec<Arg>,
    /// The instructions that one workgroup may execute before it is taken never to end.
    pub instruction_limit: u64,
}

impl Launch {
    /// The default of [`stack_bytes`](Self::stack_bytes).
    pub const STACK_BYTES: u32 = 1024;
    /// The default of [`instruction_limit`](Self::instruction_limit).
    pub const INSTRUCTION_LIMIT: u64 = 20_000_000;

    /// A launch with no arguments yet.
    pub fn new(kernel: impl Into<String>, grid: [u32; 3], block: [u32; 3]) -> Self {
        Self {
            kernel: kernel.into(),
            grid,
            block,
            shared_bytes: 0,
            stack_bytes: Self::STACK_BYTES,
            args: Vec::new(),
            instruction_limit: Self::INSTRUCTION_LIMIT,
        }
    }

    /// Appends an argument: an [`Arg`], or a number to pass by value.
    #[must_use]
    pub fn arg(mut self, arg: impl Into<Arg>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// The work-items in a workgroup.
    pub fn workgroup_size(&self) -> u32 {
        self.block.into_iter().fold(1, u32::saturating_mul)
    }

    /// Every workgroup's id, with x changing fastest.
    pub(crate) fn workgroups(&self) -> impl Iterator<Item = [u32; 3]> + use<> {
        let [nx, ny, nz] = self.grid;
        (0..nz).flat_map(move |z| (0..ny).flat_map(move |y| (0..nx).map(move |x| [x, y, z])))
    }

    /// The id of a workgroup's work-item number `index`.
    pub(crate) fn workitem(&self, index: u32) -> [u32; 3] {
        let [nx, ny, _] = self.block;
        [index % nx, index / nx % ny, index / nx / ny]
    }
}

/// An explicit argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arg {
    /// A pointer to these bytes, 256-byte aligned.
    Buffer(Vec<u8>),
    /// These bytes, by value.
    Value(Vec<u8>),
    /// A null pointer.
    Null,
}

impl Arg {
    /// A pointer to a copy of `elements`.
    pub fn buffer<T: Scalar>(elements: &[T]) -> Self {
        Self::Buffer(elements.iter().flat_map(|element| element.to_bytes()).collect())
    }

    /// A pointer to `bytes` zero bytes.
    pub fn zeros(bytes: usize) -> Self {
        Self::Buffer(vec![0; bytes])
    }
}

impl<T: Scalar> From<T> for Arg {
    fn from(value: T) -> Self {
        Self::Value(value.to_bytes().collect())
    }
}

/// A number that a kernel takes by value or in a buffer.
pub trait Scalar: Copy {
    /// Its bytes in the GPU's order.
    fn to_bytes(self) -> impl Iterator<Item = u8>;
    /// The numbers that fill `bytes`.
    fn from_bytes(bytes: &[u8]) -> Vec<Self>;
}

macro_rules! scalars {
    ($($ty:ty)*) => {$(
        impl Scalar for $ty {
            fn to_bytes(self) -> impl Iterator<Item = u8> {
                self.to_le_bytes().into_iter()
            }

            fn from_bytes(bytes: &[u8]) -> Vec<Self> {
                bytes.as_chunks().0.iter().copied().map(Self::from_le_bytes).collect()
            }
        }
    )*};
}
scalars!(u8 i8 u16 i16 u32 i32 u64 i64 f16 bf16 f32 f64);

/// What a finished launch leaves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// For each argument, its final bytes if it is a buffer.
    pub buffers: Vec<Option<Vec<u8>>>,
    /// What the run took.
    pub stats: Stats,
}

impl Outcome {
    /// The final elements of argument `index`, if it is a buffer.
    pub fn buffer<T: Scalar>(&self, index: usize) -> Option<Vec<T>> {
        self.buffers.get(index)?.as_deref().map(T::from_bytes)
    }
}

/// Counts summed over every wave of a launch. The IR interpreter counts only `instructions`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Stats {
    /// Instructions executed.
    pub instructions: u64,
    /// Cycles by the model of one wave issuing in order; not a measurement of hardware.
    pub cycles: u64,
    /// The modelled cycles spent at `s_waitcnt`.
    pub memory_stall_cycles: u64,
    /// The modelled cycles spent waiting for the matrix pipe.
    pub matrix_stall_cycles: u64,
    /// Waves run.
    pub waves: u64,
    /// Scalar ALU and control instructions.
    pub scalar_alu: u64,
    /// Vector ALU instructions, other than matrix ones.
    pub vector_alu: u64,
    /// Matrix instructions.
    pub matrix: u64,
    /// Scalar memory instructions.
    pub scalar_memory: u64,
    /// Global, flat, scratch and buffer instructions.
    pub vector_memory: u64,
    /// LDS instructions.
    pub lds: u64,
}
