//! Aliases. Code and initial values name what an alias stands for, so only its symbol is left.

use wavelift_ir::{Global, GlobalData, Linkage};

use crate::cursor::Cursor;
use crate::kernel::Parser;
use crate::token::Token;
use crate::{Result, invalid, unsupported};

impl<'a> Parser<'a> {
    /// The global that the alias `data` stands for. Reads from its linkage on.
    pub fn alias(&mut self, mut data: GlobalData) -> Result<Global> {
        self.binding(&mut data)?;
        self.at.expect_word("alias")?;
        let _ = self.at.eat_word("void") || self.shape().map(|_| true)?;
        if self.at.token == Token::Mark(b'(') {
            self.at.skip_group(b'(', b')')?;
        }
        self.at.expect(b',')?;
        let ty = match self.at.token {
            Token::Ptr | Token::Scalar(_) => self.ty()?,
            _ => return unsupported(self.at.loc(), "an alias of an expression"),
        };
        let (loc, value) = (self.at.loc(), self.nested(|this| this.constant(ty))?);
        let Some((target, 0)) = self.based_on(value) else { return unsupported(loc, "an alias of an expression") };
        if self.module.globals[target].linkage == Linkage::Imported {
            return invalid(loc, "an alias must stand for something that the module defines");
        }
        if data.linkage != Linkage::Internal {
            let GlobalData { space, .. } = self.module.globals[target];
            self.module.globals.push(GlobalData { space, aliasee: Some(target.as_u32()), ..data });
        }
        Ok(target)
    }

    /// Refuses a use of an alias that the linker may give another meaning.
    pub fn check_alias_use(&self, name: Cursor<'a>) -> Result<()> {
        let definition = self.outline.aliases.get(name.name()).map(|&loc| words(name.at(loc)));
        if definition.is_some_and(|mut words| words.any(|word| matches!(word, "weak" | "linkonce"))) {
            return unsupported(name.loc(), format_args!("a use of the weak alias `{}`", name.text()));
        }
        Ok(())
    }
}

/// The words that follow a global's name and its `=`.
fn words(mut at: Cursor<'_>) -> impl Iterator<Item = &str> {
    at.advance();
    std::iter::from_fn(move || {
        at.advance();
        (at.token == Token::Word).then(|| at.text())
    })
}
