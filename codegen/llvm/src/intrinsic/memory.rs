//! The intrinsics for buffers, loads to LDS, and the atomic updates that have no instruction in LLVM IR or once had none.

use wavelift_ir::{AddressSpace, Kind, LANE_BYTES, Op, Type, Value, field};

use super::mistyped;
use crate::aggregate::Leaves;
use crate::cursor::Cursor;
use crate::kernel::Parser;
use crate::{Result, invalid, unsupported};

const RESOURCE: Type = Type::pointer(AddressSpace::BUFFER);
const LDS: Type = Type::pointer(AddressSpace::LOCAL);
/// The bit of a policy word that makes an access volatile.
pub(super) const VOLATILE_POLICY: u64 = 1 << 31;
/// The orderings as LLVM numbers them. An update with less than `monotonic` gets the strongest.
const ORDERINGS: [&str; 8] = ["seq_cst", "seq_cst", "monotonic", "seq_cst", "acquire", "release", "acq_rel", "seq_cst"];

#[derive(Clone, Copy)]
pub enum MemoryIntrinsic {
    /// Its arguments are any data, a resource, any index, an offset, a scalar offset, any format and a policy.
    Buffer {
        op: Op,
        imm: u64,
        has_index: bool,
    },
    ScalarBufferLoad,
    MakeResource,
    /// It has these fields.
    LoadToLds(u64),
    AsyncMark,
    /// Its argument is how many of the latest marks it does not wait for.
    AsyncWait,
    /// The `atomicrmw` that LLVM turns an older intrinsic into.
    Update(&'static str),
    /// Adds the number of active lanes to a counter, or subtracts it, and gives all of them the old value.
    Count(&'static str),
}

impl MemoryIntrinsic {
    /// By its name without `llvm.` and type suffixes.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.strip_prefix("amdgcn.")? {
            "make.buffer.rsrc" => Self::MakeResource,
            "s.buffer.load" | "s.buffer.load.u8" | "s.buffer.load.u16" => Self::ScalarBufferLoad,
            "global.load.lds" | "load.to.lds" => Self::LoadToLds(0),
            "global.load.async.lds" | "load.async.to.lds" => Self::LoadToLds(field::ASYNC.mask()),
            "asyncmark" => Self::AsyncMark,
            "wait.asyncmark" => Self::AsyncWait,
            "ds.append" => Self::Count("add"),
            "ds.consume" => Self::Count("sub"),
            name => match name.split_once('.')? {
                (kind @ ("raw" | "struct"), rest) => Self::buffer(rest.trim_start_matches("ptr."), kind == "struct")?,
                ("atomic" | "ds", update) => Self::Update(update_named(update)?),
                ("global" | "flat", rest) => Self::Update(update_named(rest.strip_prefix("atomic.")?)?),
                _ => return None,
            },
        })
    }

    fn buffer(name: &str, has_index: bool) -> Option<Self> {
        let (op, imm) = match name {
            "buffer.load" => (Op::BUFFER_LOAD, 0),
            "buffer.store" => (Op::BUFFER_STORE, 0),
            "buffer.load.format" => (Op::BUFFER_LOAD, field::CONVERSION.named("formatted")?),
            "buffer.store.format" => (Op::BUFFER_STORE, field::CONVERSION.named("formatted")?),
            "tbuffer.load" => (Op::BUFFER_LOAD, field::CONVERSION.named("typed")?),
            "tbuffer.store" => (Op::BUFFER_STORE, field::CONVERSION.named("typed")?),
            // It keeps its place, and its policy says who sees it.
            "atomic.buffer.load" | "atomic.buffer.load.ptr" => {
                (Op::BUFFER_LOAD, field::ORDER.named("monotonic")? | field::SCOPE.named("singlethread")?)
            }
            "buffer.load.lds" => (Op::BUFFER_LOAD_TO_LDS, 0),
            "buffer.load.async.lds" => (Op::BUFFER_LOAD_TO_LDS, field::ASYNC.mask()),
            "buffer.atomic.cmpswap" => (Op::BUFFER_CMPXCHG, 0),
            _ => (Op::BUFFER_ATOMIC, field::RMW.named(update_named(name.strip_prefix("buffer.atomic.")?)?)?),
        };
        Some(Self::Buffer { op, imm, has_index })
    }
}

/// The name in `:rmw` of an update.
fn update_named(name: &str) -> Option<&'static str> {
    Some(match name.trim_end_matches(".u32").trim_end_matches(".num") {
        "swap" => "xchg",
        "inc" => "inc_wrap",
        "dec" => "dec_wrap",
        "cond.sub" => "usub_cond",
        "csub" | "sub.clamp" => "usub_sat",
        name => field::RMW.values.iter().find(|own| **own == name)?,
    })
}

/// The fields of an atomic update, from the names of their values.
fn update_fields(update: &str, order: &str, scope: &str) -> u64 {
    [field::RMW.named(update), field::ORDER.named(order), field::SCOPE.named(scope)].into_iter().flatten().sum()
}

impl Parser<'_> {
    pub fn memory_intrinsic(
        &mut self,
        intrinsic: MemoryIntrinsic,
        ty: Type,
        args: &[Value],
        callee: &Cursor,
    ) -> Result<Value> {
        use MemoryIntrinsic::*;
        match (intrinsic, args) {
            (Buffer { op: Op::BUFFER_LOAD_TO_LDS, imm, has_index }, _) => {
                self.buffer_load_to_lds(imm, has_index, ty, args, callee)
            }
            (Buffer { op, imm, has_index }, _) => self.buffer_access((op, imm), has_index, ty, args, callee),
            (ScalarBufferLoad, &[resource, offset, policy]) => {
                let zero = self.f.constant(Type::I32, 0);
                let place = self.buffer_place(resource, &[offset, zero], false, callee)?;
                let promises = field::INVARIANT.mask() | field::ALIGN.of(ty.bytes().trailing_zeros().min(2).into());
                self.emit_checked(Op::BUFFER_LOAD, ty, &place, promises | self.policy(Op::BUFFER_LOAD, policy, callee)?)
            }
            (MakeResource, &[base, stride, size, format]) => {
                let resource = self.buffer_resource([base, stride, size, format], callee)?;
                if ty == RESOURCE { Ok(resource) } else { self.emit_checked(Op::SPACE_CAST, ty, &[resource], 0) }
            }
            (LoadToLds(own_fields), &[address, row, size, offset, policy]) => {
                let ((row, imm), pointer) =
                    (self.row_of_lds([row, size, offset, policy], callee)?, self.type_of(address));
                let step = self.resize(offset, pointer.space().offset_bits(), Op::SEXT);
                let address = self.emit_checked(Op::PTRADD, pointer, &[address, step], 0)?;
                let imm = imm | own_fields | field::SPACE.of(pointer.space().0.into());
                self.emit_checked(Op::LOAD_TO_LDS, ty, &[address, row], imm)
            }
            (AsyncMark, []) => self.emit_checked(Op::ASYNC_MARK, ty, &[], 0),
            (AsyncWait, &[open]) if self.type_of(open) == Type::I16 => {
                let Some(open) = self.f.as_constant(open) else {
                    return invalid(callee.loc(), format!("`{}` needs a constant", callee.text()));
                };
                // Waiting for a later mark than the one that is named covers that too.
                let nth = (open + 1).min(field::NTH_MARK.get(u64::MAX));
                self.emit_checked(Op::ASYNC_WAIT, ty, &[], field::NTH_MARK.of(nth))
            }
            (Update(update), &[address, operand, ref settings @ ..]) if ty != Type::VOID => {
                self.older_update(update, ty, [address, operand], settings)
            }
            (Count(update), &[address, volatile]) if ty == Type::I32 => {
                let imm = self.immediates(Op::ATOMIC, &[field::VOLATILE], &[volatile], callee)?;
                self.count_lanes(update, address, imm)
            }
            _ => mistyped(callee),
        }
    }

    fn buffer_load_to_lds(
        &mut self,
        imm: u64,
        has_index: bool,
        ty: Type,
        args: &[Value],
        callee: &Cursor,
    ) -> Result<Value> {
        let &[resource, row, size, ref place @ .., offset, policy] = args else { return mistyped(callee) };
        let (row, row_fields) = self.row_of_lds([row, size, offset, policy], callee)?;
        let mut place = Leaves::from_slice(place);
        let [.., own, _] = &mut place[..] else { return mistyped(callee) };
        *own = self.emit_checked(Op::IADD, Type::I32, &[*own, offset], 0)?;
        let [resource, position, scalar_offset] = self.buffer_place(resource, &place, has_index, callee)?;
        self.emit_checked(Op::BUFFER_LOAD_TO_LDS, ty, &[row, resource, position, scalar_offset], imm | row_fields)
    }

    /// A load, a store or an update.
    fn buffer_access(
        &mut self,
        (op, imm): (Op, u64),
        has_index: bool,
        ty: Type,
        args: &[Value],
        callee: &Cursor,
    ) -> Result<Value> {
        let &[ref rest @ .., policy] = args else { return mistyped(callee) };
        let is_typed = field::CONVERSION.named("typed") == Some(imm);
        let (rest, format) = rest.split_at(rest.len().saturating_sub(is_typed.into()));
        let imm =
            imm | self.policy(op, policy, callee)? | self.immediates(op, &[field::DATA_FORMAT], format, callee)?;
        let Some((data, &[resource, ref place @ ..])) =
            rest.len().checked_sub(3 + usize::from(has_index)).map(|count| rest.split_at(count))
        else {
            return mistyped(callee);
        };
        let place = self.buffer_place(resource, place, has_index, callee)?;
        // A format knows only of 16 and 32 bits, and a compare-and-exchange only of integers.
        let as_taken = |ty: Type| match op {
            _ if field::CONVERSION.is_set(imm) && ty.element_bits() > 32 && ty.bits().is_multiple_of(32) => {
                Type::I32.with_lanes(ty.dwords())
            }
            Op::BUFFER_CMPXCHG if ty.is_float() && ty.bits() <= 64 => Type::int(ty.bits()),
            _ => ty,
        };
        let mut operands: Leaves = data.iter().map(|&it| self.slice(it, as_taken(self.type_of(it)), 0)).collect();
        operands.extend(place);
        let result = self.emit_checked(op, as_taken(ty), &operands, imm)?;
        Ok(self.slice(result, ty, 0))
    }

    /// The resource, which the older intrinsics take as four dwords, the position and the scalar offset.
    fn buffer_place(
        &mut self,
        resource: Value,
        place: &[Value],
        has_index: bool,
        callee: &Cursor,
    ) -> Result<[Value; 3]> {
        let is_dwords = self.type_of(resource) == Type::I32.with_lanes(4);
        let resource = if is_dwords { self.slice(resource, RESOURCE, 0) } else { resource };
        match (place, has_index) {
            (&[offset, scalar_offset], false) if self.type_of(offset) == Type::I32 => {
                Ok([resource, offset, scalar_offset])
            }
            (&[index, offset, scalar_offset], true) => Ok([
                resource,
                self.emit_checked(Op::CONCAT, Type::I32.with_lanes(2), &[index, offset], 0)?,
                scalar_offset,
            ]),
            _ => mistyped(callee),
        }
    }

    /// The fields of `op` for a policy word.
    fn policy(&self, op: Op, word: Value, callee: &Cursor) -> Result<u64> {
        let Some(word) = self.f.as_constant(word) else {
            return invalid(callee.loc(), format!("`{}` needs a constant for its policy", callee.text()));
        };
        if (word & !VOLATILE_POLICY) >> field::POLICY.width != 0 {
            return unsupported(callee.loc(), format_args!("the cache policy {word:#x}"));
        }
        // An update always keeps its place. Its lowest bit asks for the old value, which the call's use decides.
        Ok(match op {
            Op::BUFFER_ATOMIC | Op::BUFFER_CMPXCHG => field::UPDATE_POLICY.of(word & !1),
            _ => field::POLICY.of(word) | field::VOLATILE.of((word & VOLATILE_POLICY != 0).into()),
        })
    }

    /// Where a load to LDS writes, as the first active lane has it, and its fields. The offset moves both addresses.
    fn row_of_lds(&mut self, [row, size, offset, policy]: [Value; 4], callee: &Cursor) -> Result<(Value, u64)> {
        let Some(size) = LANE_BYTES.iter().position(|&bytes| self.f.as_constant(size) == Some(bytes.into())) else {
            return invalid(callee.loc(), "a load to LDS takes 1, 2, 4, 12 or 16 bytes for each lane");
        };
        let first = self.emit_checked(Op::READFIRSTLANE, LDS, &[row], 0)?;
        let imm = field::LANE_BYTES.of(size as u64) | self.policy(Op::LOAD_TO_LDS, policy, callee)?;
        Ok((self.emit_checked(Op::PTRADD, LDS, &[first, offset], 0)?, imm))
    }

    /// `settings` are an ordering, a scope that means nothing, and whether it is volatile; or there are none.
    fn older_update(
        &mut self,
        update: &str,
        ty: Type,
        [address, operand]: [Value; 2],
        settings: &[Value],
    ) -> Result<Value> {
        let setting = |index: usize| settings.get(index).map(|&it| self.f.as_constant(it));
        let order = setting(0).flatten().and_then(|number| ORDERINGS.get(number as usize)).unwrap_or(&"seq_cst");
        let flags = field::COARSE.mask()
            | field::NOT_PRIVATE.mask()
            | field::MAY_FLUSH.mask()
            | field::VOLATILE.of(setting(2).is_some_and(|volatile| volatile != Some(0)).into());
        let imm = flags | update_fields(update, order, "agent");
        // These are older than the type bf16, too.
        let is_bf16 = update == "fadd" && [ty, self.type_of(operand)] == [Type::I16.with_lanes(2); 2];
        let own = if is_bf16 { Type::BF16.with_lanes(2) } else { ty };
        let operand = if is_bf16 { self.slice(operand, own, 0) } else { operand };
        let place = self.place_fields(Op::ATOMIC, address, ty.alignment().ilog2())?;
        let old = self.emit_checked(Op::ATOMIC, own, &[address, operand], imm | place)?;
        Ok(self.slice(old, ty, 0))
    }

    /// The first active lane updates the counter for all, and the others leave it as it is.
    fn count_lanes(&mut self, update: &str, address: Value, imm: u64) -> Result<Value> {
        let (active, zero) = (self.f.constant(Type::I1, 1), self.f.constant(Type::I32, 0));
        let lanes = self.emit(Op::BALLOT, Type::I64, &[active], 0);
        let [low, high] = [0, 32].map(|at| self.slice(lanes, Type::I32, at));
        let below = self.emit(Op::MBCNT_LO, Type::I32, &[low, zero], 0);
        let below = self.emit(Op::MBCNT_HI, Type::I32, &[high, below], 0);
        let (is_first, count) =
            (self.emit(Op::EQ, Type::I1, &[below, zero], 0), self.emit(Op::CTPOP, Type::I64, &[lanes], 0));
        let count = self.resize(count, 32, Op::ZEXT);
        let share = self.emit(Op::SELECT, Type::I32, &[is_first, count, zero], 0);
        let imm = imm | update_fields(update, "monotonic", "workgroup") | self.place_fields(Op::ATOMIC, address, 2)?;
        let old = self.emit_checked(Op::ATOMIC, Type::I32, &[address, share], imm)?;
        Ok(self.emit(Op::READFIRSTLANE, Type::I32, &[old], 0))
    }

    /// The four words of a resource: a 48-bit base with the stride above it, the size, and the format.
    fn buffer_resource(&mut self, [base, stride, size, format]: [Value; 4], callee: &Cursor) -> Result<Value> {
        let [base_type, stride_type, size_type, format_type] =
            [base, stride, size, format].map(|arg| self.type_of(arg));
        let fits = base_type.kind() == Kind::Pointer && (base_type.lanes(), base_type.bits()) == (1, 64);
        if !fits || (stride_type, format_type) != (Type::I16, Type::I32) || ![Type::I32, Type::I64].contains(&size_type)
        {
            return mistyped(callee);
        }
        let [low, high] = [0, 32].map(|at| self.slice(base, Type::I32, at));
        let (low_half, half_width) = (self.f.constant(Type::I32, 0xffff), self.f.constant(Type::I32, 16));
        let high = self.emit(Op::AND, Type::I32, &[high, low_half], 0);
        let stride = self.resize(stride, 32, Op::ZEXT);
        let stride = self.emit(Op::SHL, Type::I32, &[stride, half_width], field::NUW.mask());
        let high = self.emit(Op::OR, Type::I32, &[high, stride], field::DISJOINT.mask());
        let size = self.resize(size, 32, Op::ZEXT);
        Ok(self.emit(Op::CONCAT, RESOURCE, &[low, high, size, format], 0))
    }
}
