//! AMDGPU processors and instructions: tables, encoder, decoder and assembly syntax.

pub mod abi;
mod binary;
mod by_opcode;
mod constant;
pub mod convention;
pub mod field;
pub mod graphics;
pub mod image;
mod info;
mod inst;
mod limits;
mod matrix;
mod mode;
mod modifiers;
mod occupancy;
pub mod shader;
mod syntax;
mod target;
mod wait;

pub use binary::{Dual, Encoded, Encoder, InstError, decode, encode};
pub use by_opcode::ByOpcode;
pub use field::Field;
pub use info::{Accepts, Access, AccessKind, Encoding, Format, Info, Opcode, OperandInfo, Part, Slot, Unit, ValueKind};
pub use inst::{File, Form, Inst, MOST_USES, Operand, Reg};
pub use matrix::FORMAT_BITS;
pub use mode::FloatMode;
pub use syntax::{Listing, SyntaxError, depctr, fold_expressions};
pub use target::{Family, Feature, Setting, Target, TargetError};
pub use wait::Wait;
