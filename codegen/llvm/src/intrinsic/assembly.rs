//! Inline assembly that has no instruction, such as `asm volatile("" ::: "memory")` and `asm("" : "+v"(x))`.
//!
//! It changes no register, so its clobbers cost nothing and a tied output is its input.

use wavelift_ir::{Op, Type, Value, field, unescape_bytes};

use crate::aggregate::Leaves;
use crate::kernel::Parser;
use crate::locals::Definition;
use crate::types::Shape;
use crate::{Result, invalid, unsupported};

impl Parser<'_> {
    /// Reads from the word `asm` to the end of the call.
    pub fn assembly(&mut self, shape: Option<Shape>) -> Result<Definition> {
        let loc = self.at.loc();
        self.at.advance();
        while ["sideeffect", "alignstack", "inteldialect", "unwind"].iter().any(|word| self.at.eat_word(word)) {}
        let text = unescape_bytes(self.at.string()?);
        if !text
            .split(|byte| *byte == b'\n')
            .all(|line| matches!(line.trim_ascii(), [] | [b';', ..] | [b'/', b'/', ..]))
        {
            return unsupported(loc, "inline assembly with instructions");
        }
        self.at.expect(b',')?;
        let constraints = self.at.string()?.split(',').filter(|constraint| !constraint.is_empty());
        let args = self.assembly_operands()?;
        let outputs: Leaves<_> = constraints.clone().filter_map(|constraint| constraint.strip_prefix('=')).collect();
        let inputs: Leaves<_> = constraints.clone().filter(|constraint| !constraint.starts_with(['=', '~'])).collect();
        let types = shape.map_or(Ok(Leaves::new()), |shape| self.leaf_types(shape))?;
        if (outputs.len(), inputs.len()) != (types.len(), args.len()) {
            return invalid(loc, "the constraints do not match the operands and the results");
        }
        if constraints.clone().any(|constraint| constraint == "~{memory}") {
            let imm = [field::ORDER.named("seq_cst"), field::SCOPE.named("singlethread")].into_iter().flatten().sum();
            self.emit(Op::FENCE, Type::VOID, &[], imm);
        }
        let mut results = Leaves::new();
        for (index, (output, (_, ty))) in outputs.iter().zip(types).enumerate() {
            let tied = inputs.iter().position(|input| input.parse() == Ok(index)).map(|input| args[input]);
            results.push(match tied {
                Some(input) if self.type_of(input) == ty => input,
                None if inputs.is_empty() && matches!(output.trim_start_matches('&'), "v" | "s" | "a") => {
                    self.floating(Op::UNDEF, ty)
                }
                _ => return unsupported(loc, format_args!("the output `={output}` of inline assembly")),
            });
        }
        Ok(shape.map_or(Definition::Missing, |shape| self.definition(shape, &results)))
    }

    fn assembly_operands(&mut self) -> Result<Leaves<Value>> {
        let mut args = Leaves::new();
        self.at.expect(b'(')?;
        while self.at.list_goes_on(args.is_empty(), b')')? {
            let (ty, _) = (self.ty()?, self.value_attributes()?);
            args.push(self.value(ty)?);
        }
        self.call_attributes(false).map(|()| args)
    }
}
