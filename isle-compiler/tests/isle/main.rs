//! Tests of the rule compiler. `BLESS=1 cargo test -p wavelift-isle` rewrites the expected files in `data/`.

mod check;
mod graph;
mod lint;
mod order;
mod run;
mod tree;

use std::{env, fs, path::Path};

use wavelift_isle::{Program, Sources};

/// The real operations and instructions, a few terms and facts, and then `texts`.
fn sources(texts: &[&str]) -> Sources {
    let operations =
        wavelift_rules::folder("ir").filter(|(name, _)| name.ends_with("/ops.isle") || name.ends_with("/fields.isle"));
    let tables = operations.chain(wavelift_rules::folder("isa"));
    let terms = ("terms.isle", include_str!("data/terms.isle"));
    Sources::new([tables.collect(), vec![terms], texts.iter().map(|&text| ("test.isle", text)).collect()].concat())
}

fn program(text: &str) -> Program {
    let sources = sources(&[text]);
    Program::new(&sources).unwrap_or_else(|error| panic!("{}", sources.render(&error)))
}

fn assert_snapshot(name: &str, actual: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/isle/data").join(name);
    if env::var_os("BLESS").is_some() {
        fs::write(&path, actual).unwrap();
    }
    let expected = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
    assert!(expected == actual, "{name} differs; run with BLESS=1 and read the diff");
}
