//! Instructions as bytes. A file for each family says where each format keeps what; the encoder and decoder only interpret it.

mod check;
mod decode;
mod dual;
mod encode;
mod encoder;
mod gfx11;
mod gfx12;
mod gfx9;
mod graphics;
mod layout;

pub use decode::decode;
pub use dual::Dual;
pub use encode::{Encoded, encode};
pub use encoder::Encoder;

/// Why an instruction has no encoding, or bytes are no instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum InstError {
    #[error("the processor has no such instruction")]
    Unknown,
    #[error("the code ends inside an instruction")]
    Truncated,
    #[error("a reserved or unsupported bit is set")]
    ReservedBit,
    #[error("an operand is not of a kind that the instruction takes there")]
    Operand,
    #[error("a register is out of range, misaligned or of the wrong width")]
    Register,
    #[error("operands that share bits of the encoding disagree")]
    Disagreement,
    #[error("a constant is not inline, and cannot be this instruction's literal")]
    Literal,
    #[error("it reads more scalar values than the constant bus carries")]
    ConstantBus,
    #[error("a modifier does not apply, or is out of range")]
    Modifier,
}
