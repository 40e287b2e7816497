//! wavelift's IR: data structures, builder, analyses, verifier and text form.
//!
//! One representation serves from translation to allocation. A function is SSA with block parameters; each [`Value`]
//! is one [`Node`], whose operation is generic (`rules/ir/`) or a hardware instruction (`rules/isa/`).

mod assembly;
mod attributes;
mod builder;
pub mod call_graph;
pub mod cfg;
mod error;
mod function;
mod list;
mod module;
mod op;
pub mod pending;
pub mod ssa;
mod stage;
mod substitution;
mod symbol;
pub mod text;
mod types;
mod verify;

pub use assembly::{Assembly, Constraint, OperandRole};
pub use attributes::Attributes;
pub use builder::{Access, Axis, Builder, FloatRules, Order, Scope, Update};
pub use error::{Callers, Error, Loc, Result};
pub use function::{Block, BlockData, Edge, Function, Node, Value};
pub use list::{Lists, ValueList};
pub use module::{Argument, Interface, Module, Resources};
pub use op::{LANE_BYTES, Op, OpInfo, Traits, TypeClass, call_registers, reduction, transposed_bits};
pub use ssa::Variable;
pub use stage::Stage;
pub use substitution::Substitution;
pub use symbol::{Content, Global, GlobalData, Globals, Linkage, Pointer, Reference, Visibility};
pub use text::quoted::{unescape, unescape_bytes};
pub use types::{AddressSpace, Kind, Type};
pub use verify::{check_types, fills_registers, verify, verify_globals};

/// The fields of a generic node's immediate word. Those of hardware instructions are in `wavelift_isa::field`.
pub mod field {
    pub use wavelift_isa::Field;

    include!(concat!(env!("OUT_DIR"), "/fields.rs"));
}
