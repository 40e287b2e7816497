//! AMDGPU processors and instructions: tables, encoder, decoder and assembly syntax.

mod field;
mod info;
mod inst;
mod mode;

pub use field::Field;
pub use info::{Accepts, Info, Opcode, OperandInfo, ValueKind};
pub use inst::{File, Form, Inst, Operand, Reg};
pub use mode::FloatMode;
