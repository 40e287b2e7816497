//! Runs AMDGPU code objects and wavelift IR without a GPU.
//!
//! A [`Launch`] is built in Rust or read by [`LaunchFile`]. [`CodeObject::run`] runs it on machine code under the strict
//! [`Check`]s, and [`interpret()`] runs it on IR. A [`ShaderObject`] runs one wave of a [`ShaderLaunch`].
//! `docs/emulator.md` describes the checks and the cycle model.

mod dispatch;
mod error;
mod expect;
mod interpret;
mod launch;
mod launch_file;
mod machine;
mod memory;
mod resource;
mod shader;
mod shader_file;
mod shuffle;
mod texel;

pub use dispatch::Checked;
pub use error::{Check, Error, Fault, Result, Stop};
pub use expect::{Element, Expectation};
pub use half::{bf16, f16};
pub use interpret::{interpret, interpret_varied};
pub use launch::{Arg, Launch, Outcome, Scalar, Stats};
pub use launch_file::LaunchFile;
pub use machine::{CodeObject, ShaderObject, Step};
pub use shader::{Export, Returned, Row, ShaderArg, ShaderLaunch, ShaderOutcome, Texture};
pub use shader_file::ShaderFile;
