//! Which registers a bundle gets, and which others it leaves alone.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::{Bundle, Bundles, Member};
use crate::function::Value;
use crate::registers::REGISTERS;
use crate::{Class, FILE_SIZE, Inst, Register, RegisterSet};

/// A tuple is soon complete if it takes at most this many instructions for each dword.
const INSTS_PER_PART: u32 = 8;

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

impl<'a> Request<'a> {
    pub fn new(dwords: &'a [Value], class: Class, now: Inst) -> Self {
        Self { dwords, class, hint: None, now }
    }
}

impl Bundles {
    /// Notes that `value` is defined, so that its register is next wanted by its successor.
    #[inline(always)]
    pub fn define(&mut self, value: Value) {
        let Member { bundle, offset, successor } = self.members[value.index()];
        let bundle = &self.bundles[bundle as usize];
        self.upcoming[bundle.columns as usize + usize::from(offset)] = successor;
        if let Some(origin) = bundle.origin.filter(|_| successor != Inst(0)) {
            self.wanted[origin + offset] = successor;
        }
    }

    /// Whether a tuple that is made at `first` may as well stay there: its bundle lies there, or asks for no more room.
    #[inline]
    pub fn settle(&mut self, dwords: &[Value], first: Register, now: Inst) -> bool {
        let member = self.members[dwords[0].index()];
        let bundle = &self.bundles[member.bundle as usize];
        let alone = usize::from(bundle.width) == dwords.len();
        match bundle.origin {
            None if alone => self.place(member.bundle, first, now),
            origin => return alone || origin.is_some_and(|origin| origin + member.offset == first),
        }
        true
    }

    /// Where the bundle of a request wants it, if that is available. The bundle of undefined dwords is empty.
    #[inline]
    pub fn home(&self, request: &Request, available: &RegisterSet) -> Option<Register> {
        let (member, width) = (self.members[request.dwords[0].index()], request.dwords.len() as u16);
        let first = self.bundles[member.bundle as usize].origin? + member.offset;
        (request.class.admits(first, width) && available.contains_run(first, width)).then_some(first)
    }

    /// What the bundle of a result needs, if it is wider, has no place yet, and soon has members in all its registers.
    pub fn imminent(&self, dwords: &[Value], now: Inst) -> Option<Search> {
        let bundle = &self.bundles[self.index_of(dwords[0])];
        let upcoming = &self.upcoming[bundle.columns as usize..][..bundle.width.into()];
        let is_soon = |def: &Inst| def.0 <= now.0 + INSTS_PER_PART * u32::from(bundle.width);
        let is_open = bundle.origin.is_none() && usize::from(bundle.width) > dwords.len() && !bundle.prefers_second;
        (is_open && upcoming.iter().all(is_soon)).then(|| Search::of(bundle))
    }

    /// The best of the available registers for a request, below `goal` if possible. `holders` has each register's
    /// value.
    #[inline(always)]
    pub fn choose(
        &mut self,
        request: &Request,
        available: &RegisterSet,
        goal: Register,
        holders: &[Value],
    ) -> Option<Register> {
        let index = self.members[request.dwords[0].index()].bundle;
        let is_placed = self.bundles[index as usize].origin.is_some();
        match if is_placed {
            self.home(request, available)
        } else {
            self.lowest_single(index, request, available, goal)
        } {
            None => self.search(request, available, goal, holders),
            first => first,
        }
    }

    /// The common case of a search: a bundle of one register that has not been placed, and finds one that nobody wants.
    #[inline(always)]
    fn lowest_single(
        &mut self,
        index: u32,
        request: &Request,
        available: &RegisterSet,
        goal: Register,
    ) -> Option<Register> {
        let bundle = &self.bundles[index as usize];
        let is_plain = bundle.width == 1 && !bundle.prefers_second && bundle.class == request.class;
        if !is_plain || request.dwords.len() != 1 || request.hint.is_some() {
            return None;
        }
        let mut from = bundle.class.start;
        loop {
            let first = available.first_from(from).filter(|first| *first < goal && bundle.class.admits(*first, 1))?;
            if !self.is_wanted(first, request.now, bundle.end) {
                self.place(index, first, request.now);
                return Some(first);
            }
            from = first + 1;
        }
    }

    /// Places the whole bundle if it can, and else only the request.
    #[inline(never)]
    fn search(
        &mut self,
        request: &Request,
        available: &RegisterSet,
        goal: Register,
        holders: &[Value],
    ) -> Option<Register> {
        let (member, width) = (self.members[request.dwords[0].index()], request.dwords.len() as u16);
        let bundle = self.bundles[member.bundle as usize];
        // A bundle stays where it is while any member is there.
        let movable = bundle.origin.is_none_or(|origin| {
            let there = &holders[usize::from(origin)..][..bundle.width.into()];
            there.iter().all(|holder| self.members[holder.index()].bundle != member.bundle)
        });
        let whole = movable.then(|| bundle.narrowed(request.class, 0, member.offset, width)).flatten();
        let whole = whole.as_ref().map(Search::of);
        let own = Search { class: request.class, phase: 0, width };
        let is_wanted = |register| self.is_wanted(register, request.now, bundle.end);

        let is_clear =
            |whole: Search, origin| whole.fits(origin, available) && !(origin..origin + whole.width).any(is_wanted);
        let favourite = whole.and_then(|whole| {
            let hinted = request.hint.and_then(|hint| hint.checked_sub(member.offset));
            let second = || {
                let second = Search { class: whole.class.in_file_of(FILE_SIZE), ..whole };
                bundle.prefers_second.then(|| second.lowest(available, REGISTERS as Register, is_wanted))?
            };
            hinted.filter(|origin| is_clear(whole, *origin)).or_else(|| second().filter(|it| is_clear(whole, *it)))
        });
        for limit in [goal, REGISTERS as Register] {
            if let Some(origin) = favourite.or_else(|| whole?.lowest(available, limit, is_wanted)) {
                self.place(member.bundle, origin, request.now);
                return Some(origin + member.offset);
            }
            if let Some(first) = own.lowest(available, limit, is_wanted) {
                self.strays.extend((bundle.width > width).then_some(request.dwords[0]));
                return Some(first);
            }
        }
        None
    }

    /// Whether a bundle wants `register` after `now` and before `end`.
    #[inline]
    fn is_wanted(&self, register: Register, now: Inst, end: Inst) -> bool {
        let wanted = self.wanted[register];
        now < wanted && wanted < end
    }

    #[inline(always)]
    fn place(&mut self, index: u32, origin: Register, now: Inst) {
        let bundle = &mut self.bundles[index as usize];
        bundle.origin = Some(origin);
        if bundle.last_def > now {
            let upcoming = &self.upcoming[bundle.columns as usize..][..bundle.width.into()];
            for (wanted, &def) in self.wanted.0[origin.into()..].iter_mut().zip(upcoming).filter(|(_, def)| **def > now)
            {
                *wanted = def;
            }
        }
    }
}

/// A search for `width` registers in `class` that start `phase` past its alignment.
#[derive(Clone, Copy)]
pub(crate) struct Search {
    class: Class,
    phase: u16,
    pub width: u16,
}

impl Search {
    fn of(bundle: &Bundle) -> Self {
        Self { class: bundle.class, phase: bundle.phase.into(), width: bundle.width }
    }

    pub fn range(self) -> Range<Register> {
        self.class.start..self.class.end
    }

    #[inline]
    pub fn fits(self, first: Register, available: &RegisterSet) -> bool {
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
