//! Embeds the sources, if the `embed` feature asks for that.

#[path = "src/files.rs"]
mod files;

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let files = if cfg!(feature = "embed") { files::read(files::FOLDERS)? } else { Vec::new() };
    fs::write(Path::new(&env::var("OUT_DIR").expect("cargo sets it")).join("files.rs"), format!("&{files:?}"))
}
