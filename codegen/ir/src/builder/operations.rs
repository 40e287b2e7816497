//! A method for each common operation, with the result's type worked out.

use super::Builder;
use crate::{Op, Type, Value, field};

/// A dimension of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Axis {
    X,
    Y,
    Z,
}

/// Declares `name(operands)` for each operation. `result` makes its type from that of the last operand.
macro_rules! operations {
    ($result:expr; $($name:ident $op:ident ($($operand:ident),+))*) => {$(
        #[doc = concat!("[`Op::", stringify!($op), "`].")]
        #[track_caller]
        pub fn $name(&mut self, $($operand: Value),+) -> Value {
            let operands = [$($operand),+];
            self.op(Op::$op, $result(self.type_of(operands[operands.len() - 1])), &operands, 0)
        }
    )*};
}

/// Declares `name(ty, value)` for each conversion.
macro_rules! conversions {
    ($($name:ident $op:ident)*) => {$(
        #[doc = concat!("[`Op::", stringify!($op), "`], to the type `ty`.")]
        #[track_caller]
        pub fn $name(&mut self, ty: Type, value: Value) -> Value {
            self.op(Op::$op, ty, &[value], 0)
        }
    )*};
}

impl Builder<'_> {
    operations! { std::convert::identity;
        iadd IADD(a, b) isub ISUB(a, b) imul IMUL(a, b) udiv UDIV(a, b) sdiv SDIV(a, b) urem UREM(a, b) srem SREM(a, b)
        and AND(a, b) or OR(a, b) xor XOR(a, b) shl SHL(a, by) lshr LSHR(a, by) ashr ASHR(a, by)
        smin SMIN(a, b) smax SMAX(a, b) umin UMIN(a, b) umax UMAX(a, b) ctpop CTPOP(a)
        fadd FADD(a, b) fsub FSUB(a, b) fmul FMUL(a, b) fdiv FDIV(a, b) fma FMA(a, b, addend)
        fmin FMIN(a, b) fmax FMAX(a, b) fneg FNEG(a) fabs FABS(a) fsqrt FSQRT(a) fexp2 FEXP2(a) flog2 FLOG2(a)
        select SELECT(condition, then, otherwise)
    }

    operations! { |compared: Type| Type::I1.with_lanes(compared.lanes());
        eq EQ(a, b) ne NE(a, b) ult ULT(a, b) ule ULE(a, b) slt SLT(a, b) sle SLE(a, b)
        foeq FOEQ(a, b) fune FUNE(a, b) folt FOLT(a, b) fole FOLE(a, b)
    }

    conversions! {
        trunc TRUNC zext ZEXT sext SEXT fpext FPEXT fptrunc FPTRUNC fptosi FPTOSI fptoui FPTOUI sitofp SITOFP uitofp UITOFP
    }

    /// A scalar of at most 64 bits, from the low bits of `bits`.
    #[track_caller]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.op(Op::CONST, ty, &[], bits & ty.ones())
    }

    /// An i32 constant.
    pub fn i32(&mut self, value: i32) -> Value {
        self.constant(Type::I32, value as u64)
    }

    /// An f32 constant.
    pub fn f32(&mut self, value: f32) -> Value {
        self.constant(Type::F32, value.to_bits().into())
    }

    /// The work-item's index in its workgroup, an i32.
    #[track_caller]
    pub fn workitem_id(&mut self, axis: Axis) -> Value {
        self.op(Op::WORKITEM_ID, Type::I32, &[], field::AXIS.of(axis as u64))
    }

    /// The workgroup's index in the grid, an i32.
    #[track_caller]
    pub fn workgroup_id(&mut self, axis: Axis) -> Value {
        self.op(Op::WORKGROUP_ID, Type::I32, &[], field::AXIS.of(axis as u64))
    }

    /// The address of element `index`, which is unsigned, of an array of `element` at `base`.
    #[track_caller]
    pub fn element(&mut self, base: Value, element: Type, index: Value) -> Value {
        let pointer = self.type_of(base);
        let offset_type = Type::int(pointer.element_bits());
        let index = match self.type_of(index).bits() {
            bits if bits < offset_type.bits() => self.zext(offset_type, index),
            bits if bits > offset_type.bits() => self.trunc(offset_type, index),
            _ => index,
        };
        let stride = self.constant(offset_type, element.stride().into());
        let offset = self.imul(index, stride);
        self.op(Op::PTRADD, pointer, &[base, offset], 0)
    }

    /// Loads from an address that is aligned as the elements of `ty` are.
    #[track_caller]
    pub fn load(&mut self, ty: Type, address: Value) -> Value {
        self.op(Op::LOAD, ty, &[address], self.access(ty, address))
    }

    /// Stores to an address that is aligned as the elements of `value` are.
    #[track_caller]
    pub fn store(&mut self, value: Value, address: Value) {
        self.op(Op::STORE, Type::VOID, &[value, address], self.access(self.type_of(value), address));
    }

    /// Waits for the whole workgroup, whose earlier stores are then visible.
    #[track_caller]
    pub fn synchronize(&mut self) {
        let fence = |order| {
            field::SCOPE.named("workgroup").zip(field::ORDER.named(order)).map_or(0, |(scope, order)| scope | order)
        };
        self.op(Op::FENCE, Type::VOID, &[], fence("release"));
        self.op(Op::BARRIER, Type::VOID, &[], 0);
        self.op(Op::FENCE, Type::VOID, &[], fence("acquire"));
    }

    fn access(&self, ty: Type, address: Value) -> u64 {
        field::SPACE.of(self.type_of(address).space().0.into())
            | field::ALIGN.of(ty.element().alignment().ilog2().into())
    }
}
