//! Coalescing: which values would like to lie at fixed distances from each other, and where.
//!
//! A bundle joins the dwords of a tuple, a tied result with its operand and a parameter with its arguments. It is only
//! a wish, so it needs no interference test: two values join when one dies where the other is born, and a wish that
//! cannot be met costs a move. The first member to get a register places the whole bundle. The registers of members yet
//! to come are then *wanted*, and other values take them only if they die in time.

mod choice;

use std::iter::repeat;

use cranelift_entity::EntityRef;

use crate::function::{NOWHERE, Role, Value};
use crate::liveness::{Liveness, is_held, refill};
use crate::registers::PerRegister;
use crate::{Class, FILE_SIZE, Function, Inst, Register};

pub(crate) use choice::Request;

/// Values at fixed offsets from an origin.
#[derive(Clone, Copy)]
struct Bundle {
    /// The bundle that it has joined, or itself.
    parent: u32,
    /// The offset of its origin in `parent`.
    shift: i16,
    width: u16,
    /// Where the operands of its members allow it to lie. Its origin is `phase` past a multiple of the alignment.
    class: Class,
    phase: u8,
    origin: Option<Register>,
    /// Its first place in [`Bundles::upcoming`], or [`UNUSED`].
    columns: u32,
    /// The last definition of a member.
    last_def: Inst,
    /// Until when it needs its registers.
    end: Inst,
    /// Whether an instruction updates a wide tuple of it in place. Such a bundle is the last to make way.
    accumulates: bool,
    /// Whether a member is live across an instruction that clobbers.
    outlives_call: bool,
    prefers_second: bool,
}

const UNUSED: u32 = u32::MAX;

/// The narrowest tied operand that counts as an accumulator.
const NARROWEST_ACCUMULATOR: usize = 4;

#[derive(Clone, Copy, Default)]
struct Member {
    bundle: u32,
    offset: u16,
    /// The definition of the next member with the same offset.
    successor: Inst,
}

#[derive(Default)]
pub(crate) struct Bundles {
    bundles: Vec<Bundle>,
    members: Vec<Member>,
    /// For each offset of each bundle, the definition of the next member.
    upcoming: Vec<Inst>,
    /// For each register, when a bundle next wants it. A time that has passed means never.
    wanted: PerRegister<Inst>,
    /// Values that have been placed apart from the rest of their bundle, since a loop was last entered.
    pub strays: Vec<Value>,
    pub has_accumulators: bool,
    /// For each register, the latest instruction so far with an operand that is fixed there.
    claims: PerRegister<Inst>,
    /// For each value, the last edge at which it joined a parameter.
    passed: Vec<Inst>,
}

impl Bundles {
    pub fn compute(&mut self, f: &Function, liveness: &Liveness) {
        self.start(f);
        self.constrain(f, liveness);
        self.join_ties(f, liveness);
        self.join_parameters(f, liveness);
        self.list_members(f, liveness);
        self.strays.clear();
        self.wanted.clear();
    }

    /// Makes a bundle of each tuple, or of each of its dwords if no instruction wants them side by side.
    fn start(&mut self, f: &Function) {
        self.has_accumulators = false;
        self.bundles.clear();
        self.bundles.extend(f.groups.iter().zip(0..).map(|(group, index)| {
            let own = Bundle::new(index, group.tuple.width());
            if group.is_fixed() { own } else { Bundle { class: group.class, ..own } }
        }));
        self.members.clear();
        self.members.extend(f.values.values().map(|value| {
            let group = &f.groups[value.group as usize];
            if group.tuple.width() <= 1 || group.is_tight {
                return Member { bundle: value.group, offset: value.offset.into(), successor: Inst(0) };
            }
            let bundle = self.bundles.len() as u32;
            self.bundles.push(Bundle::new(bundle, 1));
            Member { bundle, ..Member::default() }
        }));
    }

    /// Narrows each tuple's class to what its operands allow. A value only passes through a fixed register, and lives
    /// elsewhere, if it outlives a call or another value needs that register first.
    fn constrain(&mut self, f: &Function, liveness: &Liveness) {
        self.claims.clear();
        for operand in f.operands.values().filter(|operand| operand.class != Class::ANY) {
            let value = operand.first;
            if operand.class.is_fixed(operand.tuple.width()) {
                let last_claim = std::mem::replace(&mut self.claims[operand.class.start], operand.inst);
                if last_claim > f.values[value].def || outlives_call(f, liveness, value) {
                    continue;
                }
            }
            let first = self.members[value.index()];
            let bundle = &mut self.bundles[first.bundle as usize];
            if (bundle.class, bundle.phase, first.offset) != (operand.class, 0, 0)
                && let Some(narrower) = bundle.narrowed(operand.class, 0, first.offset, operand.tuple.width())
            {
                *bundle = narrower;
            }
        }
    }

    fn join_ties(&mut self, f: &Function, liveness: &Liveness) {
        for (operand, data) in f.operands.iter().filter(|(_, data)| data.role == Role::TiedRead) {
            let results = f.dwords(f.operands[operand.tied_write()].tuple);
            if results.len() >= NARROWEST_ACCUMULATOR {
                let (index, _) = self.find(results[0]);
                (self.bundles[index].accumulates, self.has_accumulators) = (true, true);
            }
            for (dword, (&value, &result)) in f.dwords(data.tuple).iter().zip(results).enumerate() {
                if liveness.dying(operand) >> dword & 1 != 0
                    && is_held(f, value, false)
                    && (results.len() > 1 || !neighbours_clash(f, liveness, value, result))
                {
                    self.join(value, result);
                }
            }
        }
    }

    /// Back edges go first, since a move costs most there.
    fn join_parameters(&mut self, f: &Function, liveness: &Liveness) {
        refill(&mut self.passed, f.values.len(), NOWHERE);
        for backward in [true, false] {
            for (&(edge, target), is_jump) in
                f.blocks.keys().flat_map(|block| f.edges_of(block).iter().zip(repeat(f.jump_of(block).is_some())))
            {
                let head = f.blocks[target].head;
                if (head < edge) != backward {
                    continue;
                }
                for (param, arg) in f.bindings(edge, target) {
                    if is_held(f, arg, is_jump)
                        && f.values[arg].def != head
                        && liveness.end(param) != head
                        && !liveness.is_live_in(target, arg)
                        && std::mem::replace(&mut self.passed[arg.index()], edge) != edge
                    {
                        self.join(arg, param);
                    }
                }
            }
        }
    }

    /// Gives two values the same offset in one bundle, if one's bundle fits inside the other's.
    fn join(&mut self, first: Value, second: Value) {
        let (mut outer, mut inner) = (self.find(first), self.find(second));
        if self.bundles[outer.0].width < self.bundles[inner.0].width {
            std::mem::swap(&mut outer, &mut inner);
        }
        let (part, shift) = (self.bundles[inner.0], outer.1 - inner.1);
        if outer.0 != inner.0
            && shift >= 0
            && let Some(joined) = self.bundles[outer.0].narrowed(part.class, part.phase, shift as u16, part.width)
        {
            self.bundles[outer.0] = Bundle { accumulates: joined.accumulates || part.accumulates, ..joined };
            self.bundles[inner.0] = Bundle { parent: outer.0 as u32, shift, ..part };
        }
    }

    /// A value's bundle and offset.
    #[inline(always)]
    fn find(&mut self, value: Value) -> (usize, i16) {
        let Member { bundle, offset, .. } = self.members[value.index()];
        let (mut index, mut offset) = (bundle as usize, offset as i16);
        while self.bundles[index].parent as usize != index {
            let parent = self.bundles[self.bundles[index].parent as usize];
            let own = &mut self.bundles[index];
            (own.parent, own.shift) = (parent.parent, own.shift + parent.shift);
            (index, offset) = (own.parent as usize, offset + own.shift);
        }
        (index, offset)
    }

    fn list_members(&mut self, f: &Function, liveness: &Liveness) {
        refill(&mut self.upcoming, self.bundles.iter().map(|bundle| usize::from(bundle.width)).sum(), Inst(0));
        let mut columns = 0;
        for (value, data) in f.values.iter().rev().filter(|(_, data)| data.def != NOWHERE) {
            let (index, offset) = self.find(value);
            let bundle = &mut self.bundles[index];
            if bundle.columns == UNUSED {
                (bundle.columns, bundle.last_def) = (columns as u32, data.def);
                columns += usize::from(bundle.width);
            }
            // A register remembers one wish, so a bundle that has wishes of its own borrows from no other.
            bundle.end = if bundle.last_def == data.def { bundle.end.max(liveness.end(value)) } else { NOWHERE };
            bundle.outlives_call |= outlives_call(f, liveness, value);
            let successor = std::mem::replace(&mut self.upcoming[bundle.columns as usize + offset as usize], data.def);
            self.members[value.index()] = Member { bundle: index as u32, offset: offset as u16, successor };
        }
        self.upcoming.truncate(columns);
    }

    /// A number below [`columns`](Self::columns) that `value` shares with the values that want its register.
    pub fn column(&self, value: Value) -> usize {
        let Member { bundle, offset, .. } = self.members[value.index()];
        self.bundles[bundle as usize].columns as usize + usize::from(offset)
    }

    pub fn columns(&self) -> usize {
        self.upcoming.len()
    }

    pub fn count(&self) -> usize {
        self.bundles.len()
    }

    /// A number below [`count`](Self::count) that `value` shares with the rest of its bundle.
    #[inline]
    pub fn index_of(&self, value: Value) -> usize {
        self.members[value.index()].bundle as usize
    }

    /// Whether the dwords of a tuple lie in one bundle as they do in the tuple.
    pub fn holds_whole(&self, dwords: &[Value]) -> bool {
        let first = self.members[dwords[0].index()];
        let members = dwords.iter().map(|value| &self.members[value.index()]);
        members.zip(first.offset..).all(|(member, offset)| (member.bundle, member.offset) == (first.bundle, offset))
    }

    pub fn is_single(&self, value: Value) -> bool {
        self.bundles[self.index_of(value)].width == 1
    }

    #[inline]
    pub fn accumulates(&self, value: Value) -> bool {
        self.bundles[self.index_of(value)].accumulates
    }

    #[inline]
    pub fn outlives_call(&self, value: Value) -> bool {
        self.bundles[self.index_of(value)].outlives_call
    }

    #[inline]
    pub fn goes_to_second(&self, value: Value) -> bool {
        let bundle = &self.bundles[self.index_of(value)];
        bundle.prefers_second || bundle.class.start >= FILE_SIZE
    }

    /// Makes bundles prefer the second file, given their indices and whether they accumulate. Those of their operands
    /// that refuse it will take copies.
    pub fn send_to_second(&mut self, goes: impl Fn(usize, bool) -> bool) {
        for (index, bundle) in self.bundles.iter_mut().enumerate() {
            if bundle.class.start == 0 && goes(index, bundle.accumulates) {
                (bundle.prefers_second, bundle.class.end) = (true, Class::ANY.end);
            }
        }
    }

    pub fn recall_from_second(&mut self) {
        self.bundles.iter_mut().for_each(|bundle| bundle.prefers_second = false);
    }
}

/// Whether a call lies within the stretch of the layout in which `value` needs keeping.
#[inline]
fn outlives_call(f: &Function, liveness: &Liveness, value: Value) -> bool {
    !f.calls.is_empty() && {
        let data = &f.values[value];
        data.constant.is_none() && f.clobbers_between(data.def, liveness.end(value))
    }
}

/// Whether putting `first` and `second` in one register would do the same to two of their neighbours that are live at
/// once. A fixed register has neighbours that are not known.
fn neighbours_clash(f: &Function, liveness: &Liveness, first: Value, second: Value) -> bool {
    let [source, result] = [first, second].map(|value| &f.groups[f.values[value].group as usize]);
    if !source.is_tight || !result.is_tight || source.is_fixed() {
        return source.is_fixed() && result.is_tight;
    }
    let [(first_before, first_after), (second_before, second_after)] = [first, second].map(|value| {
        let (group, offset) = f.group_of(value);
        group.split_at(offset)
    });
    let before = first_before.iter().rev().zip(second_before.iter().rev());
    let mut pairs = before.chain(first_after.iter().zip(second_after).skip(1));
    pairs.any(|(&one, &other)| {
        one != other && f.values[one].def < liveness.end(other) && f.values[other].def < liveness.end(one)
    })
}

impl Bundle {
    #[inline]
    fn new(index: u32, width: u16) -> Self {
        Self {
            parent: index,
            shift: 0,
            width,
            class: Class::ANY,
            phase: 0,
            origin: None,
            columns: UNUSED,
            last_def: Inst(0),
            end: Inst(0),
            accumulates: false,
            outlives_call: false,
            prefers_second: false,
        }
    }

    /// The bundle with `width` dwords from `offset` on held to `class` and `phase`, if it can be.
    #[inline]
    fn narrowed(self, class: Class, phase: u8, offset: u16, width: u16) -> Option<Self> {
        let after = self.width.checked_sub(offset + width)?;
        let start = self.class.start.max(class.start.saturating_sub(offset));
        let end = self.class.end.min(class.end + after);
        let phase = phase.wrapping_sub(offset as u8) & (class.align - 1);
        let agree = (phase ^ self.phase) & (class.align.min(self.class.align) - 1) == 0;
        let class = Class { start, end, align: class.align.max(self.class.align) };
        (agree && start + self.width <= end).then_some(Self { class, phase: phase | self.phase, ..self })
    }
}
