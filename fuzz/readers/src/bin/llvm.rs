//! The reader of LLVM IR, and the whole pipeline on what it accepts.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(text) = wavelift::decode(bytes) {
        wavelift_fuzz_readers::compile(&text);
    }
});
