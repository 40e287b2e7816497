//! Calls, which must be to intrinsics.

use smallvec::SmallVec;
use wavelift_ir::field::{self, Field};
use wavelift_ir::{AddressSpace, Kind, Op, Type, Value};

use crate::cursor::Cursor;
use crate::instruction::flags_for;
use crate::kernel::Parser;
use crate::locals::Definition;
use crate::token::Token;
use crate::types::Shape;
use crate::{Result, invalid, unsupported};

/// What an intrinsic becomes.
#[derive(Clone, Copy)]
enum Meaning {
    /// One operation. The arguments after its operands are constants, which fill these fields.
    Node(Op, &'static [Field]),
    /// An operation with no operands, on this axis.
    Axis(Op, u64),
    /// This operation over all lanes of a vector.
    Reduce(Op),
    /// The first argument.
    Identity,
    MakeBufferResource,
    /// A hint, with no effect.
    Nothing,
}

/// The intrinsics, by their names without `llvm.` and type suffixes.
fn meaning(name: &str) -> Option<Meaning> {
    use Meaning::*;
    let plain = |op| Node(op, &[]);
    Some(match name {
        // Its flag would make the most negative number poison, which is a promise that `iabs` has no field for.
        "abs" => Node(Op::IABS, &[field::NONZERO]),
        "bitreverse" => plain(Op::BITREVERSE),
        "bswap" => plain(Op::BSWAP),
        "ctlz" => Node(Op::CTLZ, &[field::NONZERO]),
        "ctpop" => plain(Op::CTPOP),
        "cttz" => Node(Op::CTTZ, &[field::NONZERO]),
        "fshl" => plain(Op::FSHL),
        "fshr" => plain(Op::FSHR),
        "sadd.sat" => plain(Op::SADD_SAT),
        "smax" => plain(Op::SMAX),
        "smin" => plain(Op::SMIN),
        "ssub.sat" => plain(Op::SSUB_SAT),
        "uadd.sat" => plain(Op::UADD_SAT),
        "umax" => plain(Op::UMAX),
        "umin" => plain(Op::UMIN),
        "usub.sat" => plain(Op::USUB_SAT),

        "canonicalize" => plain(Op::FCANONICALIZE),
        "ceil" => plain(Op::FCEIL),
        "copysign" => plain(Op::FCOPYSIGN),
        "exp" => plain(Op::FEXP),
        "exp2" => plain(Op::FEXP2),
        "fabs" => plain(Op::FABS),
        "floor" => plain(Op::FFLOOR),
        "fma" | "fmuladd" => plain(Op::FMA),
        "ldexp" => plain(Op::FLDEXP),
        "log" => plain(Op::FLOG),
        "log2" => plain(Op::FLOG2),
        "maxnum" => plain(Op::FMAX),
        "minnum" => plain(Op::FMIN),
        "rint" | "nearbyint" | "roundeven" => plain(Op::FRINT),
        "sqrt" => plain(Op::FSQRT),
        "trunc" => plain(Op::FTRUNC),

        "vector.reduce.add" => Reduce(Op::IADD),
        "vector.reduce.and" => Reduce(Op::AND),
        "vector.reduce.fmax" => Reduce(Op::FMAX),
        "vector.reduce.fmin" => Reduce(Op::FMIN),
        "vector.reduce.mul" => Reduce(Op::IMUL),
        "vector.reduce.or" => Reduce(Op::OR),
        "vector.reduce.smax" => Reduce(Op::SMAX),
        "vector.reduce.smin" => Reduce(Op::SMIN),
        "vector.reduce.umax" => Reduce(Op::UMAX),
        "vector.reduce.umin" => Reduce(Op::UMIN),
        "vector.reduce.xor" => Reduce(Op::XOR),

        "amdgcn.exp2" => plain(Op::HW_EXP2),
        "amdgcn.fmed3" => plain(Op::HW_FMED3),
        "amdgcn.fract" => plain(Op::HW_FRACT),
        "amdgcn.log" => plain(Op::HW_LOG2),
        "amdgcn.perm" => plain(Op::HW_PERM),
        "amdgcn.rcp" => plain(Op::HW_RCP),
        "amdgcn.rsq" => plain(Op::HW_RSQ),
        "amdgcn.sqrt" => plain(Op::HW_SQRT),

        "amdgcn.dispatch.ptr" => plain(Op::DISPATCH_PACKET),
        "amdgcn.implicitarg.ptr" => plain(Op::IMPLICIT_ARGS),
        "amdgcn.kernarg.segment.ptr" => plain(Op::KERNARG_SEGMENT),
        "amdgcn.wave.id" => plain(Op::WAVE_ID),
        "amdgcn.workgroup.id.x" => Axis(Op::WORKGROUP_ID, 0),
        "amdgcn.workgroup.id.y" => Axis(Op::WORKGROUP_ID, 1),
        "amdgcn.workgroup.id.z" => Axis(Op::WORKGROUP_ID, 2),
        "amdgcn.workitem.id.x" => Axis(Op::WORKITEM_ID, 0),
        "amdgcn.workitem.id.y" => Axis(Op::WORKITEM_ID, 1),
        "amdgcn.workitem.id.z" => Axis(Op::WORKITEM_ID, 2),

        "amdgcn.make.buffer.rsrc" => MakeBufferResource,
        "amdgcn.raw.ptr.buffer.load" => Node(Op::BUFFER_LOAD, &[field::POLICY]),
        "amdgcn.raw.ptr.buffer.store" => Node(Op::BUFFER_STORE, &[field::POLICY]),

        "amdgcn.ballot" => plain(Op::BALLOT),
        "amdgcn.ds.bpermute" => plain(Op::BPERMUTE),
        "amdgcn.ds.permute" => plain(Op::PERMUTE),
        "amdgcn.ds.swizzle" => Node(Op::SWIZZLE, &[field::CODE]),
        "amdgcn.mbcnt.hi" => plain(Op::MBCNT_HI),
        "amdgcn.mbcnt.lo" => plain(Op::MBCNT_LO),
        "amdgcn.readfirstlane" => plain(Op::READFIRSTLANE),
        "amdgcn.readlane" => plain(Op::READLANE),
        "amdgcn.update.dpp" => Node(Op::DPP, &[field::CONTROL, field::ROWS, field::BANKS, field::ZERO_FILL]),

        "amdgcn.permlanex16" => Node(Op::PERMLANEX16, &[field::FETCH_INACTIVE, field::ZERO_FILL]),
        "amdgcn.s.barrier" => plain(Op::BARRIER),
        "amdgcn.s.barrier.signal" => plain(Op::BARRIER_SIGNAL),
        "amdgcn.s.barrier.wait" => plain(Op::BARRIER_WAIT),
        "amdgcn.s.setprio" => Node(Op::SETPRIO, &[field::CODE]),
        "amdgcn.s.waitcnt" => Node(Op::WAITCNT, &[field::CODE]),
        "amdgcn.sched.barrier" => Node(Op::SCHED_BARRIER, &[field::CODE]),
        "amdgcn.wave.barrier" => plain(Op::SCHED_BARRIER),
        "trap" => plain(Op::TRAP),

        "expect" | "expect.with.probability" => Identity,
        "assume"
        | "donothing"
        | "sideeffect"
        | "lifetime.start"
        | "lifetime.end"
        | "experimental.noalias.scope.decl"
        | "dbg.value"
        | "dbg.declare"
        | "dbg.label"
        | "dbg.assign"
        | "amdgcn.sched.group.barrier"
        | "amdgcn.iglp.opt" => Nothing,
        _ => return None,
    })
}

/// `name` without its type suffixes: LLVM's `.v2f32` and `.p1`, or tinygrad's `.float`. The call gives the types.
fn without_suffixes(mut name: &str) -> &str {
    while let Some(dot) = name.bytes().rposition(|byte| byte == b'.') {
        match &name.as_bytes()[dot + 1..] {
            [b'i' | b'f' | b'p' | b'v', b'0'..=b'9', ..] | b"bf16" | b"half" | b"bfloat" | b"float" | b"double" => {
                name = &name[..dot]
            }
            _ => break,
        }
    }
    name
}

impl Parser<'_> {
    pub fn call(&mut self) -> Result<Definition> {
        let (flags, promises) = (self.flags(), self.value_attributes()?);
        let shape = if self.at.eat_word("void") { None } else { Some(self.shape()?) };
        if self.at.token == Token::Mark(b'(') {
            self.at.skip_group(b'(', b')')?;
        }
        let (callee, meaning) = (self.at, self.callee()?);
        let ty = match shape {
            None => Type::VOID,
            Some(Shape::Value(ty)) => ty,
            Some(Shape::Aggregate(_)) => return mistyped(&callee),
        };
        let mut args = SmallVec::<[Value; 8]>::new();
        if let Meaning::Nothing = meaning {
            self.at.skip_group(b'(', b')')?;
        } else {
            self.at.expect(b'(')?;
            while self.at.list_goes_on(args.is_empty(), b')')? {
                let (ty, _) = (self.ty()?, self.value_attributes()?);
                args.push(self.value(ty)?);
            }
        }
        self.call_attributes(matches!(meaning, Meaning::Nothing))?;
        let value = match (meaning, &args[..]) {
            (Meaning::Nothing, _) if ty == Type::VOID => return Ok(Definition::Missing),
            (Meaning::Node(op, fields), _) if args.len() >= fields.len() => {
                let (operands, constants) = args.split_at(args.len() - fields.len());
                let imm = self.immediates(op, fields, constants, &callee)?;
                self.emit_checked(op, ty, operands, imm | flags_for(op, flags))?
            }
            (Meaning::Axis(op, axis), _) => self.emit_checked(op, ty, &args, field::AXIS.of(axis))?,
            (Meaning::Reduce(op), &[vector]) if self.type_of(vector).element() == ty => {
                self.reduce(op, vector, flags)?
            }
            (Meaning::Identity, &[value, ..]) if self.type_of(value) == ty => value,
            (Meaning::MakeBufferResource, &[base, stride, size, format])
                if ty == Type::pointer(AddressSpace::BUFFER) =>
            {
                let [base_type, stride_type, size_type, format_type] =
                    [base, stride, size, format].map(|arg| self.type_of(arg));
                let fits = base_type.kind() == Kind::Pointer && (base_type.lanes(), base_type.bits()) == (1, 64);
                if !fits
                    || (stride_type, format_type) != (Type::I16, Type::I32)
                    || ![Type::I32, Type::I64].contains(&size_type)
                {
                    return mistyped(&callee);
                }
                self.buffer_resource(base, stride, size, format)
            }
            _ => return mistyped(&callee),
        };
        Ok(if ty == Type::VOID {
            Definition::Missing
        } else {
            Definition::Value(self.assume_zeros(value, promises.zeros))
        })
    }

    fn callee(&mut self) -> Result<Meaning> {
        let (loc, text) = (self.at.loc(), self.at.text());
        let meaning = match self.at.token {
            Token::Global => match self.at.name().strip_prefix("llvm.") {
                Some(name) => meaning(without_suffixes(name))
                    .map_or_else(|| unsupported(loc, format_args!("the intrinsic `{text}`")), Ok),
                None => unsupported(loc, format_args!("the call to the function `{text}`")),
            },
            _ if text == "asm" => unsupported(loc, "inline assembly"),
            _ => unsupported(loc, "an indirect call"),
        };
        self.at.advance();
        meaning
    }

    fn immediates(&self, op: Op, fields: &[Field], constants: &[Value], callee: &Cursor) -> Result<u64> {
        fields.iter().zip(constants).try_fold(0, |imm, (field, constant)| match self.f.as_constant(*constant) {
            Some(value) if field.get(field.of(value)) == value => {
                Ok(if field.promise { imm | flags_for(op, field.of(value)) } else { imm | field.of(value) })
            }
            _ => invalid(
                callee.loc(),
                format!("`{}` needs a constant of {} bits for its {}", callee.text(), field.width, field.name),
            ),
        })
    }

    fn reduce(&mut self, op: Op, vector: Value, flags: u64) -> Result<Value> {
        let ty = self.type_of(vector);
        (1..ty.lanes()).try_fold(self.lane(vector, 0), |so_far, lane| {
            let lane = self.lane(vector, lane);
            self.emit_checked(op, ty.element(), &[so_far, lane], flags_for(op, flags))
        })
    }

    /// The four words of a resource: a 48-bit base with the stride above it, the size, and the format.
    fn buffer_resource(&mut self, base: Value, stride: Value, size: Value, format: Value) -> Value {
        let [low, high] = [0, 32].map(|at| self.slice(base, Type::I32, at));
        let (low_half, half_width) = (self.f.constant(Type::I32, 0xffff), self.f.constant(Type::I32, 16));
        let high = self.emit(Op::AND, Type::I32, &[high, low_half], 0);
        let stride = self.resize(stride, 32, Op::ZEXT);
        let stride = self.emit(Op::SHL, Type::I32, &[stride, half_width], field::NUW.mask());
        let high = self.emit(Op::OR, Type::I32, &[high, stride], field::DISJOINT.mask());
        let size = self.resize(size, 32, Op::ZEXT);
        self.emit(Op::CONCAT, Type::pointer(AddressSpace::BUFFER), &[low, high, size, format], 0)
    }
}

fn mistyped<T>(callee: &Cursor) -> Result<T> {
    invalid(callee.loc(), format!("wrong types in the call to `{}`", callee.text()))
}
