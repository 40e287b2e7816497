//! The loaders of code objects and of shaders, and the emulator on what they accept.

#![no_main]

use wavelift::emulator::{Arg, CodeObject, Launch, ShaderLaunch, ShaderObject};

const INSTRUCTION_LIMIT: u64 = 2000;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(object) = CodeObject::load(bytes) {
        // The seeds are generated programs, which take these arguments.
        let launch = Launch::new(object.kernels().next().unwrap_or_default(), [1; 3], [32, 1, 1]);
        let launch = launch.arg(Arg::zeros(1 << 16)).arg(Arg::zeros(1 << 12)).arg(1u32).arg(2u64);
        let _ = object.run(&Launch { instruction_limit: INSTRUCTION_LIMIT, ..launch });
    }
    if let Ok(object) = ShaderObject::load(bytes) {
        let _ = object.run(&ShaderLaunch { instruction_limit: INSTRUCTION_LIMIT, ..ShaderLaunch::new("tint") });
    }
});
