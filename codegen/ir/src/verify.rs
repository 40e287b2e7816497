//! The verifier.

mod generic;

pub use generic::check_types;

use crate::{Error, Function, Value};

#[cold]
fn mistyped(f: &Function, value: Value) -> Error {
    let node = &f.nodes[value];
    let operands: Vec<_> = f.args(value).iter().map(|arg| f.nodes[*arg].ty.to_string()).collect();
    node.loc.error(format!("wrong types: `{:?}` cannot make {} of ({})", node.op, node.ty, operands.join(", ")))
}
