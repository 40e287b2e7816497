//! Coalescing: which values would like to lie at fixed distances from each other, and where.
//!
//! A bundle joins the dwords of a tuple, a tied result with its operand and a parameter with its arguments. It is only
//! a wish, so it needs no interference test: two values join when one dies where the other is born, and a wish that
//! cannot be met costs a move. The first member to get a register places the whole bundle. The registers of members yet
//! to come are then *wanted*, and other values take them only if they die in time.

use std::iter::{repeat, repeat_n};

use cranelift_entity::EntityRef;

use crate::function::{NOWHERE, Role, Value};
use crate::liveness::{Liveness, is_held, refill};
use crate::registers::REGISTERS;
use crate::{Class, Function, Inst, Register, RegisterSet, Tuple};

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
}

const UNUSED: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Member {
    bundle: u32,
    offset: u16,
    /// The definition of the next member with the same offset.
    successor: Inst,
}

/// What to find registers for.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub dwords: &'a [Value],
    pub class: Class,
    /// Where to go if the bundle has no better idea.
    pub hint: Option<Register>,
    /// The instruction at which the registers are taken.
    pub now: Inst,
}

#[derive(Default)]
pub(crate) struct Bundles {
    bundles: Vec<Bundle>,
    members: Vec<Member>,
    /// For each offset of each bundle, the definition of the next member.
    upcoming: Vec<Inst>,
    /// For each register, when a bundle next wants it. A time that has passed means never.
    wanted: Vec<Inst>,
    /// For each value, the last edge at which it joined a parameter.
    passed: Vec<Inst>,
}

impl Bundles {
    pub fn compute(&mut self, f: &Function, liveness: &Liveness) {
        self.bundles.clear();
        self.bundles.extend(f.groups.iter().zip(0..).map(|(group, parent)| Bundle {
            parent,
            shift: 0,
            width: group.width(),
            class: Class::ANY,
            phase: 0,
            origin: None,
            columns: UNUSED,
            last_def: Inst(0),
            end: Inst(0),
        }));
        self.constrain(f);
        self.join_ties(f, liveness);
        self.join_parameters(f, liveness);
        self.list_members(f, liveness);
        refill(&mut self.wanted, REGISTERS, Inst(0));
    }

    /// Narrows each tuple's class to what its operands allow.
    fn constrain(&mut self, f: &Function) {
        for operand in f.operands.values().filter(|operand| operand.class != Class::ANY) {
            let first = &f.values[f.dwords(operand.tuple)[0]];
            let bundle = &mut self.bundles[first.group as usize];
            if (bundle.class, bundle.phase, first.offset) != (operand.class, 0, 0)
                && let Some(narrower) = bundle.narrowed(operand.class, 0, first.offset.into(), operand.tuple.width())
            {
                *bundle = narrower;
            }
        }
    }

    fn join_ties(&mut self, f: &Function, liveness: &Liveness) {
        for (operand, data) in f.operands.iter().filter(|(_, data)| data.role == Role::TiedRead) {
            let results = f.dwords(f.operands[operand.tied_write()].tuple);
            for (dword, (&value, &result)) in f.dwords(data.tuple).iter().zip(results).enumerate() {
                if liveness.dying(operand) >> dword & 1 != 0
                    && is_held(f, value, false)
                    && (results.len() > 1 || !neighbours_clash(f, liveness, value, result))
                {
                    self.join(f, value, result);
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
                        self.join(f, arg, param);
                    }
                }
            }
        }
    }

    /// Gives two values the same offset in one bundle, if one's bundle fits inside the other's.
    fn join(&mut self, f: &Function, first: Value, second: Value) {
        let (mut outer, mut inner) = (self.find(f, first), self.find(f, second));
        if self.bundles[outer.0].width < self.bundles[inner.0].width {
            std::mem::swap(&mut outer, &mut inner);
        }
        let (part, shift) = (self.bundles[inner.0], outer.1 - inner.1);
        if outer.0 != inner.0
            && shift >= 0
            && let Some(joined) = self.bundles[outer.0].narrowed(part.class, part.phase, shift as u16, part.width)
        {
            self.bundles[outer.0] = joined;
            self.bundles[inner.0] = Bundle { parent: outer.0 as u32, shift, ..part };
        }
    }

    /// A value's bundle and offset.
    #[inline]
    fn find(&mut self, f: &Function, value: Value) -> (usize, i16) {
        let (mut index, mut offset) = (f.values[value].group as usize, i16::from(f.values[value].offset));
        while self.bundles[index].parent as usize != index {
            let parent = self.bundles[self.bundles[index].parent as usize];
            let own = &mut self.bundles[index];
            (own.parent, own.shift) = (parent.parent, own.shift + parent.shift);
            (index, offset) = (own.parent as usize, offset + own.shift);
        }
        (index, offset)
    }

    fn list_members(&mut self, f: &Function, liveness: &Liveness) {
        refill(&mut self.members, f.values.len(), Member::default());
        self.upcoming.clear();
        for (value, data) in f.values.iter().rev().filter(|(_, data)| data.def != NOWHERE) {
            let (index, offset) = self.find(f, value);
            let bundle = &mut self.bundles[index];
            if bundle.columns == UNUSED {
                (bundle.columns, bundle.last_def) = (self.upcoming.len() as u32, data.def);
                self.upcoming.extend(repeat_n(Inst(0), bundle.width.into()));
            }
            // A register remembers one wish, so a bundle that has wishes of its own borrows from no other.
            bundle.end = if bundle.last_def == data.def { bundle.end.max(liveness.end(value)) } else { NOWHERE };
            let successor = std::mem::replace(&mut self.upcoming[bundle.columns as usize + offset as usize], data.def);
            self.members[value.index()] = Member { bundle: index as u32, offset: offset as u16, successor };
        }
    }

    /// A number below [`columns`](Self::columns) that `value` shares with the values that want its register.
    pub fn column(&self, value: Value) -> usize {
        let Member { bundle, offset, .. } = self.members[value.index()];
        self.bundles[bundle as usize].columns as usize + usize::from(offset)
    }

    pub fn columns(&self) -> usize {
        self.upcoming.len()
    }

    /// Notes that `value` is defined, so that its register is next wanted by its successor.
    #[inline]
    pub fn define(&mut self, value: Value) {
        let Member { bundle, offset, successor } = self.members[value.index()];
        let bundle = &self.bundles[bundle as usize];
        self.upcoming[bundle.columns as usize + usize::from(offset)] = successor;
        if let Some(origin) = bundle.origin.filter(|_| successor != Inst(0)) {
            self.wanted[usize::from(origin + offset)] = successor;
        }
    }

    /// Whether a tuple that is made at `first` may as well stay there: its bundle lies there, or asks for no more room.
    #[inline]
    pub fn settle(&mut self, tuple: Tuple, f: &Function, first: Register, now: Inst) -> bool {
        let member = self.members[f.dwords(tuple)[0].index()];
        let bundle = &self.bundles[member.bundle as usize];
        let alone = bundle.width == tuple.width();
        match bundle.origin {
            None if alone => self.place(member.bundle, first, now),
            origin => return alone || origin.is_some_and(|origin| origin + member.offset == first),
        }
        true
    }

    /// Where the bundle of a request wants it, if that is available.
    #[inline]
    pub fn home(&self, request: &Request, available: &RegisterSet) -> Option<Register> {
        let (member, width) = (self.anchor(request.dwords), request.dwords.len() as u16);
        let first = self.bundles[member.bundle as usize].origin? + member.offset;
        (request.class.admits(first, width) && available.contains_run(first, width)).then_some(first)
    }

    /// The best of the available registers for a request, below `goal` if possible. `holders` has each register's
    /// value.
    #[inline]
    pub fn choose(
        &mut self,
        request: &Request,
        available: &RegisterSet,
        goal: Register,
        holders: &[Value],
    ) -> Option<Register> {
        if let Some(home) = self.home(request, available) {
            return Some(home);
        }
        let (member, width) = (self.anchor(request.dwords), request.dwords.len() as u16);
        let bundle = self.bundles[member.bundle as usize];
        // A bundle stays where it is while any member is there.
        let movable = member.offset + width <= bundle.width
            && bundle.origin.is_none_or(|origin| {
                let there = &holders[usize::from(origin)..][..bundle.width.into()];
                there.iter().all(|holder| self.members[holder.index()].bundle != member.bundle)
            });
        let whole = movable.then(|| bundle.narrowed(request.class, 0, member.offset, width)).flatten();
        let whole = whole.map(|whole| Search { class: whole.class, phase: whole.phase.into(), width: whole.width });
        let own = Search { class: request.class, phase: 0, width };
        let is_wanted = |register: Register| {
            let wanted = self.wanted[usize::from(register)];
            request.now < wanted && wanted < bundle.end
        };

        let hinted = request.hint.and_then(|hint| hint.checked_sub(member.offset)).filter(|&origin| {
            whole.is_some_and(|whole| whole.fits(origin, available) && !(origin..origin + whole.width).any(is_wanted))
        });
        if let Some(origin) = hinted {
            self.place(member.bundle, origin, request.now);
            return Some(origin + member.offset);
        }
        for limit in [goal, REGISTERS as Register] {
            if let Some(origin) = whole.and_then(|whole| whole.lowest(available, limit, is_wanted)) {
                self.place(member.bundle, origin, request.now);
                return Some(origin + member.offset);
            }
            if let Some(first) = own.lowest(available, limit, is_wanted) {
                return Some(first);
            }
        }
        None
    }

    /// The bundle of a tuple, with the offset of the tuple's first dword. The bundle of undefined dwords is empty.
    #[inline]
    fn anchor(&self, dwords: &[Value]) -> Member {
        self.members[dwords[0].index()]
    }

    #[inline]
    fn place(&mut self, index: u32, origin: Register, now: Inst) {
        let bundle = &mut self.bundles[index as usize];
        bundle.origin = Some(origin);
        if bundle.last_def > now {
            let upcoming = &self.upcoming[bundle.columns as usize..][..bundle.width.into()];
            for (wanted, &def) in self.wanted[origin.into()..].iter_mut().zip(upcoming).filter(|(_, def)| **def > now) {
                *wanted = def;
            }
        }
    }
}

/// Whether putting `first` and `second` in one register would do the same to two of their neighbours that are live at
/// once.
fn neighbours_clash(f: &Function, liveness: &Liveness, first: Value, second: Value) -> bool {
    let [(first_before, first_after), (second_before, second_after)] = [first, second].map(|value| {
        let data = &f.values[value];
        f.dwords(f.groups[data.group as usize]).split_at(data.offset.into())
    });
    let before = first_before.iter().rev().zip(second_before.iter().rev());
    let mut pairs = before.chain(first_after.iter().zip(second_after).skip(1));
    pairs.any(|(&one, &other)| {
        one != other && f.values[one].def < liveness.end(other) && f.values[other].def < liveness.end(one)
    })
}

impl Bundle {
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

/// A search for `width` registers in `class` that start `phase` past its alignment.
#[derive(Clone, Copy)]
struct Search {
    class: Class,
    phase: u16,
    width: u16,
}

impl Search {
    #[inline]
    fn fits(self, first: Register, available: &RegisterSet) -> bool {
        first & (u16::from(self.class.align) - 1) == self.phase
            && self.class.aligned(1).admits(first, self.width)
            && available.contains_run(first, self.width)
    }

    /// The lowest fit below `limit` that nobody wants, or failing that the lowest fit.
    #[inline]
    fn lowest(
        self,
        available: &RegisterSet,
        limit: Register,
        is_wanted: impl Fn(Register) -> bool,
    ) -> Option<Register> {
        // A class that lies wholly past the limit has no choice.
        let end = if self.class.start < limit { limit.min(self.class.end) } else { self.class.end };
        let (mut from, mut fallback) = (self.class.start, None);
        while let Some(first) = available.first_from(from).filter(|first| first + self.width <= end) {
            if self.fits(first, available) {
                if !(first..first + self.width).any(&is_wanted) {
                    return Some(first);
                }
                fallback = fallback.or(Some(first));
            }
            from = first + 1;
        }
        fallback
    }
}
