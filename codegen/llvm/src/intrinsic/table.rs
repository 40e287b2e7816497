//! What each intrinsic becomes.

use wavelift_ir::field::{self, Field};
use wavelift_ir::{AddressSpace, Op, Type, Value};

use super::formula::Formula;
use super::graphics::Graphics;
use super::hardware::Row;
use super::memory::MemoryIntrinsic;
use super::{Call, environment};
use crate::Result;
use crate::aggregate::Leaves;
use crate::kernel::Parser;
use crate::stack::StackIntrinsic;
use crate::token::Token;

/// A formula as a [`Meaning`]. The number of its operands is inferred.
macro_rules! formula {
    (|$f:ident, $operands:tt $(: $ty:ty)?| $results:expr) => {
        Meaning::Lanes(|$f, operands, _| {
            let $operands $(: $ty)? = operands.try_into().ok()?;
            Some(Leaves::from_slice(&$results))
        })
    };
}

/// The same for a formula that takes its operands whole, and that may find them wrong.
macro_rules! whole {
    (|$f:ident, $operands:ident| $results:expr) => {
        Meaning::Whole(|$f, operands, _| {
            let $operands = operands.try_into().ok()?;
            Some(Leaves::from_slice(&$results?))
        })
    };
}

/// What an intrinsic becomes.
#[derive(Clone, Copy)]
pub(super) enum Meaning {
    /// One operation. The arguments after its operands are constants, which fill these fields.
    Node(Op, &'static [Field]),
    /// An operation with no operands, on this axis.
    Axis(Op, u64),
    /// This operation over the start value, if there is one, and all lanes of a vector.
    Reduce(Op),
    /// A formula for each lane, given the operands and the last result's type. It gives nothing for the wrong number.
    Lanes(fn(&mut Formula, &[Value], Type) -> Option<Leaves>),
    /// The same for all lanes at once.
    Whole(fn(&mut Formula, &[Value], Type) -> Option<Leaves>),
    /// The one of these instructions that the types fit.
    Instruction(&'static [Row]),
    /// A load that transposes elements with this name in `:grain`.
    Transpose(&'static str),
    /// A statement of assembly: its text and its constraints.
    Assembly(&'static str, &'static str),
    /// What this function gives, which may take metadata among the arguments.
    Custom(fn(&mut Parser, &Call) -> Result<Option<Value>>),
    /// A `memmove` or a `memset` with this immediate word.
    Copy(Op, u64),
    /// A dot product of these parts, which are signed or not.
    Dot(&'static str, bool),
    Memory(MemoryIntrinsic),
    /// The ballot of a comparison, whose predicates are numbered from here on.
    Vote(Token, u64, &'static str),
    /// One operation, with this immediate word.
    Fixed(Op, u64),
    /// An image instruction, and its dimension.
    Image((wavelift_isa::Opcode, u64)),
    Graphics(Graphics),
    /// True, whatever the arguments.
    Always,
    PackTowardZero,
    /// The first argument.
    Identity,
    Stack(StackIntrinsic),
    /// A hint, with no effect.
    Nothing,
}

/// The intrinsics, by their names without `llvm.` and type suffixes.
pub(super) fn meaning(name: &str) -> Option<Meaning> {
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
        "sadd.with.overflow" => formula!(|f, operands| f.with_overflow(Op::IADD, true, operands)),
        "smul.with.overflow" => formula!(|f, operands| f.with_overflow(Op::IMUL, true, operands)),
        "ssub.with.overflow" => formula!(|f, operands| f.with_overflow(Op::ISUB, true, operands)),
        "uadd.with.overflow" => formula!(|f, operands| f.with_overflow(Op::IADD, false, operands)),
        "umul.with.overflow" => formula!(|f, operands| f.with_overflow(Op::IMUL, false, operands)),
        "usub.with.overflow" => formula!(|f, operands| f.with_overflow(Op::ISUB, false, operands)),
        "sshl.sat" => formula!(|f, operands| f.saturating_shift(true, operands)),
        "ushl.sat" => formula!(|f, operands| f.saturating_shift(false, operands)),
        "scmp" => formula!(|f, operands| f.three_way(Op::SLT, operands)),
        "ucmp" => formula!(|f, operands| f.three_way(Op::ULT, operands)),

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
        "cos" => formula!(|f, [x]: [Value; 1]| [f.circular(Op::HW_COS, x)]),
        "sin" => formula!(|f, [x]: [Value; 1]| [f.circular(Op::HW_SIN, x)]),
        "sincos" => formula!(|f, [x]: [Value; 1]| [Op::HW_SIN, Op::HW_COS].map(|op| f.circular(op, x))),
        "exp10" => formula!(|f, operands| f.exp10(operands)),
        "log10" => formula!(|f, operands| f.log10(operands)),
        "pow" => formula!(|f, operands| f.power(operands)),
        "powi" => formula!(|f, operands| f.integer_power(operands)),
        "maximum" => formula!(|f, operands| f.extreme_or_nan(Op::FMAX, operands)),
        "minimum" => formula!(|f, operands| f.extreme_or_nan(Op::FMIN, operands)),
        "maximumnum" => formula!(|f, operands| f.extreme_number(Op::FMAX, operands)),
        "minimumnum" => formula!(|f, operands| f.extreme_number(Op::FMIN, operands)),
        "modf" => formula!(|f, operands| f.fraction_and_whole(operands)),
        "round" => formula!(|f, operands| f.round(operands)),
        "lround" | "llround" => {
            formula!(|f, operands| f.round(operands).map(|whole| f.make(Op::FPTOSI, f.ty, &[whole])))
        }
        "lrint" | "llrint" => {
            formula!(|f, x: [Value; 1]| [f.apply(Op::FRINT, x)].map(|whole| f.make(Op::FPTOSI, f.ty, &[whole])))
        }
        "fptosi.sat" => formula!(|f, operands| f.saturating_conversion(true, operands)),
        "fptoui.sat" => formula!(|f, operands| f.saturating_conversion(false, operands)),
        "convert.from.fp16" => {
            formula!(|f, [x]: [Value; 1]| [f.parser.slice(x, Type::F16, 0)].map(|x| f.make(Op::FPEXT, f.ty, &[x])))
        }
        "convert.to.fp16" => {
            formula!(|f, x: [Value; 1]| [f.make(Op::FPTRUNC, Type::F16, &x)].map(|x| f.parser.slice(x, Type::I16, 0)))
        }
        "is.fpclass" => Lanes(|f, operands, _| {
            f.parser.f.as_constant(*operands.get(1)?)?;
            Some(Leaves::from_slice(&[f.make(Op::FCLASS, Type::I1, &<[Value; 2]>::try_from(operands).ok()?)]))
        }),
        "amdgcn.class" => formula!(|f, operands: [Value; 2]| [f.make(Op::FCLASS, Type::I1, &operands)]),
        "frexp" => Lanes(|f, operands, ty| {
            let &[x] = operands else { return None };
            Some(Leaves::from_slice(&[f.apply(Op::FSIGNIFICAND, [x]), f.exponent(ty, x)]))
        }),

        "memcpy" | "memcpy.inline" => Copy(Op::MEMMOVE, field::APART.mask()),
        "memmove" => Copy(Op::MEMMOVE, 0),
        "memset" | "memset.inline" => Copy(Op::MEMSET, 0),
        "objectsize" => formula!(|f, operands| f.object_size(operands)),
        "ptrmask" => formula!(|f, operands| f.mask_pointer(operands)),
        "stacksave" => plain(Op::STACK_TOP),
        "stackrestore" => plain(Op::SET_STACK_TOP),
        "returnaddress" => Stack(StackIntrinsic::ReturnAddress),
        "frameaddress" | "sponentry" => Stack(StackIntrinsic::FrameAddress),
        "va_start" => Stack(StackIntrinsic::StartList),
        "va_copy" => Stack(StackIntrinsic::CopyList),
        "va_end" => Nothing,
        "amdgcn.is.private" => formula!(|f, operands| f.is_in(AddressSpace::PRIVATE, operands)),
        "amdgcn.is.shared" => formula!(|f, operands| f.is_in(AddressSpace::LOCAL, operands)),

        "masked.load" | "masked.store" | "masked.gather" | "masked.scatter" => {
            Custom(|parser, call| parser.masked_access(call))
        }
        "get.active.lane.mask" => whole!(|f, operands| f.active_lanes(operands)),
        "stepvector" => whole!(|f, operands| f.lane_numbers(operands)),
        "vector.deinterleave2" => whole!(|f, operands| f.deinterleave(operands)),
        "vector.extract" => whole!(|f, operands| f.extract_lanes(operands)),
        "vector.insert" => whole!(|f, operands| f.insert_lanes(operands)),
        "vector.interleave2" => whole!(|f, operands| f.interleave(operands)),
        "vector.reverse" => whole!(|f, operands| f.reverse(operands)),
        "vector.reduce.add" => Reduce(Op::IADD),
        "vector.reduce.and" => Reduce(Op::AND),
        "vector.reduce.fadd" => Reduce(Op::FADD),
        "vector.reduce.fmul" => Reduce(Op::FMUL),
        "vector.reduce.fmax" => Reduce(Op::FMAX),
        "vector.reduce.fmin" => Reduce(Op::FMIN),
        "vector.reduce.fmaximum" => whole!(|f, operands| f.extreme_lane(Op::FMAX, operands)),
        "vector.reduce.fminimum" => whole!(|f, operands| f.extreme_lane(Op::FMIN, operands)),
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
        "amdgcn.sin" => plain(Op::HW_SIN),
        "amdgcn.cos" => plain(Op::HW_COS),
        "amdgcn.trig.preop" => plain(Op::HW_TRIG_PREOP),
        "amdgcn.div.fixup" => plain(Op::HW_DIV_FIXUP),
        "amdgcn.fmul.legacy" => plain(Op::HW_MUL_LEGACY),
        "amdgcn.frexp.mant" => plain(Op::FSIGNIFICAND),
        "amdgcn.frexp.exp" => formula!(|f, [x]: [Value; 1]| [f.exponent(f.ty, x)]),
        "amdgcn.ldexp" => plain(Op::FLDEXP),
        "amdgcn.div.scale" => whole!(|f, operands| f.scale_for_division(operands)),
        "amdgcn.fdiv.fast" => formula!(|f, operands| f.fast_quotient(operands)),
        "amdgcn.rsq.clamp" => formula!(|f, operands| f.clamped_inverse_root(operands)),
        "amdgcn.mqsad.u32.u8" => whole!(|f, operands| f.masked_differences(operands)),
        "amdgcn.cvt.pkrtz" => PackTowardZero,
        "amdgcn.alignbyte" => formula!(|f, operands| f.align_bytes(operands)),
        "amdgcn.sbfe" => formula!(|f, operands| f.bit_field(Op::ASHR, operands)),
        "amdgcn.ubfe" => formula!(|f, operands| f.bit_field(Op::LSHR, operands)),
        "amdgcn.sffbh" => formula!(|f, operands| f.sign_bits(operands)),
        // The `.i24` of these two is taken for a type suffix.
        "amdgcn.mul" => formula!(|f, operands| f.product_24(Op::IMUL, Op::SEXT, operands)),
        "amdgcn.mulhi" => formula!(|f, operands| f.product_24(Op::SMULHI, Op::SEXT, operands)),
        "amdgcn.mul.u24" => formula!(|f, operands| f.product_24(Op::IMUL, Op::ZEXT, operands)),
        "amdgcn.mulhi.u24" => formula!(|f, operands| f.product_24(Op::UMULHI, Op::ZEXT, operands)),

        "amdgcn.sdot2" => Dot("halves", true),
        "amdgcn.sdot4" => Dot("bytes", true),
        "amdgcn.sdot8" => Dot("nibbles", true),
        "amdgcn.udot2" => Dot("halves", false),
        "amdgcn.udot4" => Dot("bytes", false),
        "amdgcn.udot8" => Dot("nibbles", false),

        "amdgcn.dispatch.ptr" => plain(Op::DISPATCH_PACKET),
        "amdgcn.dispatch.id" => plain(Op::DISPATCH_ID),
        "amdgcn.queue.ptr" => plain(Op::QUEUE),
        "amdgcn.lds.kernel.id" => plain(Op::LDS_KERNEL_ID),
        "amdgcn.implicitarg.ptr" => plain(Op::IMPLICIT_ARGS),
        "amdgcn.kernarg.segment.ptr" => plain(Op::KERNARG_SEGMENT),
        "amdgcn.groupstaticsize" => plain(Op::LDS_SIZE),
        "amdgcn.wavefrontsize" => plain(Op::WAVE_SIZE),
        "amdgcn.wave.id" => plain(Op::WAVE_ID),
        "amdgcn.workgroup.id.x" => Axis(Op::WORKGROUP_ID, 0),
        "amdgcn.workgroup.id.y" => Axis(Op::WORKGROUP_ID, 1),
        "amdgcn.workgroup.id.z" => Axis(Op::WORKGROUP_ID, 2),
        "amdgcn.workitem.id.x" => Axis(Op::WORKITEM_ID, 0),
        "amdgcn.workitem.id.y" => Axis(Op::WORKITEM_ID, 1),
        "amdgcn.workitem.id.z" => Axis(Op::WORKITEM_ID, 2),

        "amdgcn.addrspacecast.nonnull" => plain(Op::SPACE_CAST),

        "amdgcn.icmp" => Vote(Token::Icmp, 32, "eq ne ugt uge ult ule sgt sge slt sle"),
        "amdgcn.fcmp" => Vote(Token::Fcmp, 1, "oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une"),
        "amdgcn.ballot" => plain(Op::BALLOT),
        "amdgcn.ds.bpermute" => plain(Op::BPERMUTE),
        "amdgcn.ds.permute" => plain(Op::PERMUTE),
        "amdgcn.ds.swizzle" => Node(Op::SWIZZLE, &[field::CODE]),
        "amdgcn.mbcnt.hi" => plain(Op::MBCNT_HI),
        "amdgcn.mbcnt.lo" => plain(Op::MBCNT_LO),
        "amdgcn.readfirstlane" => plain(Op::READFIRSTLANE),
        "amdgcn.readlane" => plain(Op::READLANE),
        "amdgcn.update.dpp" => Node(Op::DPP, &[field::CONTROL, field::ROWS, field::BANKS, field::ZERO_FILL]),
        "amdgcn.mov.dpp" => whole!(|f, operands| f.move_across(operands)),
        "amdgcn.mov.dpp8" => whole!(|f, operands| f.permute_eight(operands)),
        "amdgcn.permlane16" => whole!(|f, operands| f.permute_row(operands)),
        "amdgcn.permlane64" => whole!(|f, operands| f.exchange_halves(operands)),
        "amdgcn.wave.shuffle" => whole!(|f, operands| f.read_any_lane(operands)),
        "amdgcn.writelane" => whole!(|f, operands| f.write_lane(operands)),
        "amdgcn.inverse.ballot" => formula!(|f, operands| f.own_bit(operands)),
        "amdgcn.permlanex16" => Node(Op::PERMLANEX16, &[field::FETCH_INACTIVE, field::ZERO_FILL]),

        "amdgcn.ds.read.tr4.b64" => Transpose("b4"),
        "amdgcn.ds.read.tr6.b96" => Transpose("b6"),
        "amdgcn.ds.read.tr8.b64" | "amdgcn.global.load.tr.b64" => Transpose("b8"),
        "amdgcn.ds.read.tr16.b64" | "amdgcn.global.load.tr.b128" => Transpose("b16"),

        "amdgcn.exp" => Graphics(self::Graphics::Export),
        "amdgcn.exp.compr" => Graphics(self::Graphics::CompressedExport),
        "amdgcn.exp.row" => Graphics(self::Graphics::RowExport),
        "amdgcn.init.exec" => Graphics(self::Graphics::InitialLanes),
        "amdgcn.init.exec.from.input" => Graphics(self::Graphics::CountedLanes),
        "amdgcn.kill" => plain(Op::KILL),
        "amdgcn.wqm.demote" => plain(Op::DEMOTE),
        "amdgcn.ps.live" | "amdgcn.live.mask" => plain(Op::IS_LIVE),
        "amdgcn.wqm" => plain(Op::WHOLE_QUAD),
        "amdgcn.softwqm" => Fixed(Op::WHOLE_QUAD, field::SOFT.mask()),
        "amdgcn.wqm.vote" => plain(Op::ANY_IN_QUAD),
        "amdgcn.wwm" | "amdgcn.strict.wwm" => plain(Op::WHOLE_WAVE),
        "amdgcn.strict.wqm" => Fixed(Op::WHOLE_WAVE, field::QUADS.mask()),
        "amdgcn.set.inactive" => plain(Op::SET_INACTIVE),

        "amdgcn.s.barrier" => plain(Op::BARRIER),
        "amdgcn.s.barrier.signal" => plain(Op::BARRIER_SIGNAL),
        "amdgcn.s.barrier.wait" => plain(Op::BARRIER_WAIT),
        "amdgcn.s.setprio" => Node(Op::SETPRIO, &[field::CODE]),
        "amdgcn.s.sleep" => Node(Op::SLEEP, &[field::CODE]),
        "amdgcn.s.waitcnt" => Node(Op::WAITCNT, &[field::CODE]),
        "amdgcn.sched.barrier" => Node(Op::SCHED_BARRIER, &[field::CODE]),
        "amdgcn.sched.group.barrier" => Node(Op::SCHED_GROUP, &[field::KINDS, field::MEMBERS, field::PIPELINE]),
        "amdgcn.wave.barrier" => plain(Op::SCHED_BARRIER),
        "trap" => plain(Op::TRAP),
        "ubsantrap" => Custom(|parser, _| parser.emit_checked(Op::TRAP, Type::VOID, &[], 0).map(|_| None)),

        "readcyclecounter" => Custom(|parser, _| parser.cycle_counter()),
        "read_register" | "read_volatile_register" => Custom(|parser, call| parser.read_register(call)),
        "write_register" => Custom(|parser, call| parser.write_register(call)),
        "get.fpenv" => Custom(|parser, _| parser.get_environment()),
        "set.fpenv" => Custom(|parser, call| parser.set_environment(call)),
        "get.rounding" => Custom(|parser, _| parser.get_rounding()),
        "set.rounding" => Custom(|parser, call| parser.set_rounding(call)),
        "fptrunc.round" => Custom(|parser, call| parser.truncate_rounding(call)),
        _ if name.starts_with("experimental.constrained.") => Custom(|parser, call| parser.constrained(call)),
        _ if name.starts_with("amdgcn.wave.reduce.") => Custom(|parser, call| parser.wave_reduction(call)),
        // Lanes always reconverge as early as they can, so a token carries nothing.
        "experimental.convergence.anchor" | "experimental.convergence.entry" | "experimental.convergence.loop" => {
            Always
        }

        "expect" | "expect.with.probability" | "launder.invariant.group" | "strip.invariant.group" | "ssa.copy" => {
            Identity
        }
        "annotation" | "ptr.annotation" => Identity,
        "invariant.start" | "amdgcn.dead" => {
            Custom(|parser, call| Ok((call.ty != Type::VOID).then(|| parser.floating(Op::POISON, call.ty))))
        }
        "allow.runtime.check" | "allow.ubsan.check" => Always,
        "is.constant" => formula!(|f, _: [Value; 1]| [f.parser.uniform(Type::I1, 0)]),
        "assume"
        | "donothing"
        | "prefetch"
        | "sideeffect"
        | "invariant.end"
        | "var.annotation"
        | "fake.use"
        | "pseudoprobe"
        | "amdgcn.unreachable"
        | "amdgcn.s.prefetch.data"
        | "amdgcn.s.buffer.prefetch.data"
        | "lifetime.start"
        | "lifetime.end"
        | "experimental.noalias.scope.decl"
        | "dbg.value"
        | "dbg.declare"
        | "dbg.label"
        | "dbg.assign"
        | "amdgcn.iglp.opt" => Nothing,
        _ if let Some((text, constraints)) = environment::statement(name) => Assembly(text, constraints),
        _ => return MemoryIntrinsic::named(name).map(Memory),
    })
}
