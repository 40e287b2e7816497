//! The terms of `rules/`, as the engine calls them: generated Rust, unless the interpreter takes the call.

use wavelift_ir::{Type, Value};

pub use compiled::{Facts, call};

/// An argument or a result of a term.
pub type Datum = wavelift_isle::interpret::Datum<Value, Type>;

/// The way from the generated entry points to the interpreter.
pub trait Divert {
    /// Whether any call may be interpreted. This test is all that loading and tracing cost when they are off.
    fn may_divert(&self) -> bool;
    /// What the term of this number gives, unless the call is left to the generated Rust.
    fn divert(&mut self, term: usize, arguments: &[Datum]) -> Option<Option<Datum>>;
}

include!(concat!(env!("OUT_DIR"), "/entries.rs"));

mod compiled {
    use smallvec::SmallVec;
    use wavelift_ir::{Op, Type, Value};
    use wavelift_isa::Feature;
    use wavelift_isle::interpret::Datum;

    use crate::graph::{Graph, Relation};

    include!(concat!(env!("OUT_DIR"), "/rules.rs"));
    include!(concat!(env!("OUT_DIR"), "/bridge.rs"));
}
