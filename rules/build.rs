//! Lists the `.isle` files, so that adding one needs no Rust.

use std::{env, fs, io, path::Path};

/// The folders, with declarations before the rules that use them.
const FOLDERS: [&str; 7] = ["ir", "isa", "simplify", "legalize", "bank", "select", "fold"];

fn main() -> io::Result<()> {
    let root = env::var("CARGO_MANIFEST_DIR").expect("cargo sets it");
    let mut list = String::new();
    for folder in FOLDERS {
        println!("cargo::rerun-if-changed={folder}");
        let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "isle"));
        paths.sort();
        for path in paths {
            let name = format!("rules/{folder}/{}", path.file_name().unwrap_or_default().display());
            list += &format!("({name:?}, include_str!({:?})),\n", Path::new(&root).join(path));
        }
    }
    fs::write(Path::new(&env::var("OUT_DIR").expect("cargo sets it")).join("files.rs"), format!("&[{list}]"))
}
