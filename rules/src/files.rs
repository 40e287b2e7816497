//! Finds the `.isle` files, so that adding one needs no Rust.

use std::{fs, io, path::Path};

/// The folders, with declarations before the rules that use them.
pub const FOLDERS: &[&str] = &["ir", "isa", "simplify", "legalize", "bank", "select", "fold"];

/// For a build script: the name and text of each source in these folders. The script runs again when one changes.
pub fn read(folders: &[&str]) -> io::Result<Vec<(String, String)>> {
    let mut files = Vec::new();
    for folder in folders {
        let (directory, first) = (Path::new(env!("CARGO_MANIFEST_DIR")).join(folder), files.len());
        println!("cargo::rerun-if-changed={}", directory.display());
        for entry in fs::read_dir(directory)? {
            let entry = entry?;
            if entry.path().extension().is_some_and(|extension| extension == "isle") {
                files.push((
                    format!("rules/{folder}/{}", entry.file_name().display()),
                    fs::read_to_string(entry.path())?,
                ));
            }
        }
        files[first..].sort();
    }
    Ok(files)
}
