//! LLVM 22 inside this process, through its C interface.
#![allow(unsafe_code, reason = "calls into a C library")]

use std::error::Error;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use libloading::Library;

type Handle = *mut c_void;
type Result<T> = std::result::Result<T, Box<dyn Error>>;

const TRIPLE: &CStr = c"amdgcn-amd-amdhsa";
const POSITION_INDEPENDENT: c_int = 2;
const DEFAULT_CODE_MODEL: c_int = 0;
const OBJECT_FILE: c_int = 1;

/// Calls a function of `llvm-c` by name, with the type of each argument beside it.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $ty:ty),*) $(-> $result:ty)?) => {{
        let name = stringify!($name).as_bytes();
        // SAFETY: each use gives the signature that `llvm-c` declares, and handles that LLVM made and still owns.
        unsafe { $library.get::<unsafe extern "C" fn($($ty),*) $(-> $result)?>(name)?($($argument),*) }
    }};
}

/// A code generation level.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    O0 = 0,
    O3 = 3,
}

/// The library, with a warm target machine for each level.
pub struct Llvm {
    library: Library,
    machines: [Handle; 2],
}

impl Llvm {
    pub fn load(processor: &str) -> Result<Self> {
        // SAFETY: LLVM's initialisers only register its own options.
        let library = unsafe { Library::new(libloading::library_filename("LLVM-22")) }?;
        call!(library, LLVMInitializeAMDGPUTargetInfo());
        call!(library, LLVMInitializeAMDGPUTarget());
        call!(library, LLVMInitializeAMDGPUTargetMC());
        call!(library, LLVMInitializeAMDGPUAsmPrinter());
        let (mut target, mut message, processor) = (null_mut(), null_mut(), CString::new(processor)?);
        let failed = call!(library, LLVMGetTargetFromTriple(
            TRIPLE.as_ptr() => *const c_char, &mut target => *mut Handle, &mut message => *mut *mut c_char
        ) -> c_int);
        check(failed, "find the AMDGPU target")?;
        let machine = |level: Level| -> Result<Handle> {
            Ok(call!(library, LLVMCreateTargetMachine(
                target => Handle, TRIPLE.as_ptr() => *const c_char, processor.as_ptr() => *const c_char,
                c"".as_ptr() => *const c_char, level as c_int => c_int, POSITION_INDEPENDENT => c_int,
                DEFAULT_CODE_MODEL => c_int
            ) -> Handle))
        };
        Ok(Self { machines: [machine(Level::O0)?, machine(Level::O3)?], library })
    }

    /// An object file, and the time that it takes from text. Start-up, linking and clean-up are not charged to LLVM.
    pub fn compile(&self, text: &str, level: Level, optimise: bool) -> Result<(Duration, Vec<u8>)> {
        let (library, machine) = (&self.library, self.machines[usize::from(level == Level::O3)]);
        let context = call!(library, LLVMContextCreate() -> Handle);
        let options = call!(library, LLVMCreatePassBuilderOptions() -> Handle);
        let layout = call!(library, LLVMCreateTargetDataLayout(machine => Handle) -> Handle);
        let source = call!(library, LLVMCreateMemoryBufferWithMemoryRangeCopy(
            text.as_ptr() => *const u8, text.len() => usize, c"input".as_ptr() => *const c_char
        ) -> Handle);
        let (mut module, mut object, mut message) = (null_mut(), null_mut(), null_mut());

        let start = Instant::now();
        let failed = call!(library, LLVMParseIRInContext(
            context => Handle, source => Handle, &mut module => *mut Handle, &mut message => *mut *mut c_char
        ) -> c_int);
        check(failed, "parse it")?;
        call!(library, LLVMSetTarget(module => Handle, TRIPLE.as_ptr() => *const c_char));
        call!(library, LLVMSetModuleDataLayout(module => Handle, layout => Handle));
        if optimise {
            // Even at -O0, allocas in the flat address space must go.
            let passes = if level == Level::O3 { c"default<O2>" } else { c"sroa" };
            let error = call!(library, LLVMRunPasses(
                module => Handle, passes.as_ptr() => *const c_char, machine => Handle, options => Handle
            ) -> Handle);
            check((!error.is_null()).into(), "optimise it")?;
        }
        let failed = call!(library, LLVMTargetMachineEmitToMemoryBuffer(
            machine => Handle, module => Handle, OBJECT_FILE => c_int, &mut message => *mut *mut c_char,
            &mut object => *mut Handle
        ) -> c_int);
        let elapsed = start.elapsed();
        check(failed, "compile it")?;
        let first = call!(library, LLVMGetBufferStart(object => Handle) -> *const u8);
        let size = call!(library, LLVMGetBufferSize(object => Handle) -> usize);
        // SAFETY: the buffer holds so many bytes until it is disposed of.
        let bytes = unsafe { std::slice::from_raw_parts(first, size) }.to_vec();

        call!(library, LLVMDisposeMemoryBuffer(object => Handle));
        call!(library, LLVMDisposeTargetData(layout => Handle));
        call!(library, LLVMDisposePassBuilderOptions(options => Handle));
        call!(library, LLVMContextDispose(context => Handle));
        Ok((elapsed, bytes))
    }
}

fn check(failed: c_int, what: &str) -> Result<()> {
    if failed == 0 { Ok(()) } else { Err(format!("LLVM cannot {what}").into()) }
}
