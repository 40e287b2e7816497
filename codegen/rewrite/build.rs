//! Compiles the rules to Rust.

use std::{env, fs, path::Path, process};

use wavelift_isle::{Program, Sources, rust};

fn main() {
    let sources = Sources::new(wavelift_rules::read(wavelift_rules::FOLDERS).expect("the rules are readable"));
    let program = Program::new(&sources).unwrap_or_else(|error| {
        eprintln!("{}", sources.render(&error));
        process::exit(1)
    });
    let folder = env::var("OUT_DIR").expect("cargo sets it");
    let write = |name, text| fs::write(Path::new(&folder).join(name), text).expect("OUT_DIR is writable");
    write("rules.rs", rust::generate(&program, &sources));
    write("bridge.rs", rust::generate_bridge(&program, &sources));
    write("entries.rs", rust::generate_entries(&program, &sources));
}
