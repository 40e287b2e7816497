//! The `.wl` text form of a module, at any stage. `docs/ir.md` describes it.
//!
//! Operations and fields go by their names in `rules/`, so neither the printer nor the parser knows any of them.

mod lexer;
mod parser;
mod printer;
mod properties;
pub(crate) mod quoted;

pub use parser::parse;
pub use printer::print;

use crate::field::{self, Field};

/// The bits of an immediate word that none of its operation's fields covers. Only faulty IR has any.
const STRAY_BITS: Field = Field { name: "stray-bits", ..field::ZEROS };

/// The mark of a block that heads a divergent loop.
const DIVERGENT_LOOP: &str = "divergent-loop";
