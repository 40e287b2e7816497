//! The reader of `.wl` text, the verifier, and the rest of the pipeline on what they accept.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    // The first word tells the languages apart.
    if text.contains("code_object_version") {
        wavelift_fuzz_readers::compile(text);
    }
});
