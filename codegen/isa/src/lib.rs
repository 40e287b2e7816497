//! AMDGPU processors and instructions: tables, encoder, decoder and assembly syntax.

mod constant;
pub mod field;
mod info;
mod inst;
mod mode;
mod target;

pub use field::Field;
pub use info::{Accepts, Access, AccessKind, Encoding, Format, Info, Opcode, OperandInfo, Part, Slot, Unit, ValueKind};
pub use inst::{File, Form, Inst, Operand, Reg};
pub use mode::FloatMode;
pub use target::{Family, Feature, Setting, Target, TargetError};
