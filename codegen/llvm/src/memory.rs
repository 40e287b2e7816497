//! Loads, stores, atomics and fences.

use wavelift_ir::{AddressSpace, Kind, Op, Type, Value, field};

use crate::cursor::COMMA;
use crate::kernel::Parser;
use crate::{Result, invalid, unsupported};

/// The largest logarithm of an alignment that an access can promise.
const MOST_ALIGNED: u32 = (1 << field::ALIGN.width) - 1;

impl<'a> Parser<'a> {
    pub fn load(&mut self) -> Result<Value> {
        let (is_atomic, volatile, ty) = (self.at.eat_word("atomic"), self.volatile(), self.ty()?);
        self.at.expect(b',')?;
        let address = self.typed_value()?;
        let order = if is_atomic { self.synchronization(&["release", "acq_rel"])? } else { 0 };
        self.access(Op::LOAD, ty, &[address], volatile | order)
    }

    pub fn store(&mut self) -> Result<()> {
        let (is_atomic, volatile) = (self.at.eat_word("atomic"), self.volatile());
        let operands: [_; 2] = self.typed_values()?;
        let order = if is_atomic { self.synchronization(&["acquire", "acq_rel"])? } else { 0 };
        self.access(Op::STORE, self.type_of(operands[0]), &operands, volatile | order).map(drop)
    }

    pub fn atomic_update(&mut self) -> Result<Value> {
        let volatile = self.volatile();
        let name = match self.at.text() {
            "max" => "smax",
            "min" => "smin",
            "uinc_wrap" => "inc_wrap",
            "udec_wrap" => "dec_wrap",
            name => name,
        };
        let Some(update) = field::RMW.named(name) else {
            return unsupported(self.at.loc(), format_args!("`atomicrmw {name}`"));
        };
        self.at.advance();
        let (operands, order): ([_; 2], _) = (self.typed_values()?, self.synchronization(&["unordered"])?);
        self.access(Op::ATOMIC, self.type_of(operands[1]), &operands, volatile | update | order)
    }

    /// Reads a `cmpxchg`, and gives whether it stored. A strong one serves for a weak one.
    pub fn compare_exchange(&mut self) -> Result<Value> {
        self.at.eat_word("weak");
        let (volatile, operands): (_, [_; 3]) = (self.volatile(), self.typed_values()?);
        let scope = self.scope()?;
        // One ordering must do for both outcomes.
        let order = match (self.ordering(&["unordered"])?, self.ordering(&["unordered", "release", "acq_rel"])?) {
            ("release", "acquire") => "acq_rel",
            ("monotonic", failure) | (_, failure @ "seq_cst") => failure,
            (success, _) => success,
        };
        let imm = volatile | scope | field::ORDER.named(order).unwrap_or_default();
        let old = self.access(Op::CMPXCHG, self.type_of(operands[1]), &operands, imm)?;
        self.emit_checked(Op::EQ, Type::I1, &[old, operands[1]], 0)
    }

    pub fn fence(&mut self) -> Result<()> {
        let order = self.synchronization(&["unordered", "monotonic"])?;
        self.emit(Op::FENCE, Type::VOID, &[], order);
        Ok(())
    }

    /// Reads the alignment that may end an access to data of type `ty`, and makes the access.
    #[inline]
    fn access(&mut self, op: Op, ty: Type, operands: &[Value], imm: u64) -> Result<Value> {
        let given = self.at.eat(COMMA) && self.at.eat_word("align");
        let align = if given { self.at.alignment()? } else { ty.alignment().ilog2() };
        let address = self.type_of(operands[usize::from(op == Op::STORE)]);
        if address.kind() == Kind::Pointer && address.space() == AddressSpace::BUFFER {
            return unsupported(self.loc, "a plain access through a buffer resource");
        }
        if op != Op::LOAD && address == Type::pointer(AddressSpace::CONSTANT) {
            return invalid(self.loc, "this writes to the constant address space");
        }
        if field::ORDER.is_set(imm) && (ty.bits() < 8 || !ty.bits().is_power_of_two() || ty.bytes().ilog2() > align) {
            return unsupported(self.loc, format_args!("an atomic access to {ty} that is misaligned or of odd size"));
        }
        let imm = imm | field::SPACE.of(address.space().0.into()) | field::ALIGN.of(align.min(MOST_ALIGNED).into());
        self.emit_checked(op, if op == Op::STORE { Type::VOID } else { ty }, operands, imm)
    }

    #[inline]
    fn volatile(&mut self) -> u64 {
        field::VOLATILE.of(self.at.eat_word("volatile").into())
    }

    /// Reads a scope and an ordering.
    fn synchronization(&mut self, forbidden: &[&str]) -> Result<u64> {
        Ok(self.scope()? | field::ORDER.named(self.ordering(forbidden)?).unwrap_or_default())
    }

    fn scope(&mut self) -> Result<u64> {
        if !self.at.eat_word("syncscope") {
            return Ok(0);
        }
        self.at.expect(b'(')?;
        let (loc, name) = (self.at.loc(), self.at.string()?);
        self.at.expect(b')')?;
        let one_space = name.strip_suffix("one-as").map(|scope| scope.trim_end_matches('-'));
        match one_space.unwrap_or(name) {
            "" => Some(0),
            scope => field::SCOPE.named(scope),
        }
        .map(|scope| Ok(scope | field::ONE_SPACE.of(one_space.is_some().into())))
        .unwrap_or_else(|| unsupported(loc, format_args!("`syncscope(\"{name}\")`")))
    }

    /// Reads an ordering, as a name in [`field::ORDER`].
    fn ordering(&mut self, forbidden: &[&str]) -> Result<&'a str> {
        let name = match self.at.text() {
            name if forbidden.contains(&name) => return self.at.expected("an ordering that this instruction can have"),
            "unordered" => "monotonic",
            name if field::ORDER.named(name).is_some_and(|order| order != 0) => name,
            _ => return self.at.expected("an atomic ordering"),
        };
        self.at.advance();
        Ok(name)
    }
}
