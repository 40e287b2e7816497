//! Generates the opcode, field and processor tables from `rules/isa/`.

use std::{env, fs, path::Path, process};

use wavelift_isle::{Result, Sources, isa, ops};

fn main() {
    let sources = Sources::new(wavelift_rules::read(&["isa"]).expect("the rules are readable"));
    if let Err(error) = generate(&sources) {
        eprintln!("{}", sources.render(&error));
        process::exit(1);
    }
}

fn generate(sources: &Sources) -> Result<()> {
    let (items, out) = (sources.parse()?, env::var("OUT_DIR").expect("cargo sets it"));
    let write = |name, text| fs::write(Path::new(&out).join(name), text).expect("OUT_DIR is writable");
    write("fields.rs", ops::field_constants(&ops::fields(&items)?));
    write("opcodes.rs", isa::opcode_source(&items)?);
    write("targets.rs", isa::target_source(&items)?);
    Ok(())
}
