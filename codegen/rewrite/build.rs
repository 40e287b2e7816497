//! Compiles the rules to Rust.

use std::{env, fs, path::Path, process};

use wavelift_isle::{Program, Sources, rust};

fn main() {
    let sources = Sources::new(wavelift_rules::FILES.iter().copied());
    let program = Program::new(&sources).unwrap_or_else(|error| {
        eprintln!("{}", sources.render(&error));
        process::exit(1)
    });
    let path = Path::new(&env::var("OUT_DIR").expect("cargo sets it")).join("rules.rs");
    fs::write(path, rust::generate(&program, &sources)).expect("OUT_DIR is writable");
}
