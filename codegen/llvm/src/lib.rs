//! Reads LLVM IR text straight into generic IR, with no syntax tree.
//!
//! A first pass finds where each top-level entity starts, at the speed of `memchr`. The second reads the kernels, and
//! visits a type, global, attribute group or metadata node only when a kernel names it. What comes out is well typed
//! and in SSA form; what wavelift cannot compile is refused by name. `docs/ir.md` lists both.

mod address;
mod aggregate;
mod alias;
mod attributes;
mod common;
mod constant;
mod cursor;
mod function;
mod global;
mod instruction;
mod intrinsic;
mod kernel;
mod locals;
mod memory;
mod metadata;
mod names;
mod outline;
mod shader;
mod stack;
mod startup;
mod token;
mod types;
mod vector;

use wavelift_ir::{Error, Loc, Module};

use crate::kernel::{Buffers, Parser};
use crate::outline::Outline;

/// The error is boxed so that the parser's many small results travel in registers.
type Result<T> = std::result::Result<T, Box<Error>>;

/// A reader, which keeps its buffers from one module to the next.
#[derive(Default)]
pub struct Reader {
    /// The processor whose registers take `inreg` arguments. Without one, any with architected flat scratch.
    pub target: Option<wavelift_isa::Target>,
    buffers: Buffers,
}

impl Reader {
    /// Translates the kernels of `text`, what it exports, and all that those name.
    pub fn read(&mut self, text: &str) -> wavelift_ir::Result<Module> {
        Loc::check_length(text)?;
        let module =
            Outline::of(text).and_then(|outline| Parser::new(text, &outline, self.target, &mut self.buffers).module());
        module.map_err(|error| *error)
    }

    /// Takes a module that is done with, so that the next one reuses its memory.
    pub fn recycle(&mut self, module: Module) {
        self.buffers.spares = module.functions;
        self.buffers.spares.reverse();
    }
}

/// Refuses input that is not valid LLVM IR, or that is past a limit.
#[cold]
fn invalid<T>(loc: Loc, message: impl Into<String>) -> Result<T> {
    Err(loc.error(message).into())
}

/// Refuses valid LLVM IR that wavelift cannot compile.
#[cold]
fn unsupported<T>(loc: Loc, construct: impl std::fmt::Display) -> Result<T> {
    invalid(loc, format!("{construct} is not supported"))
}
