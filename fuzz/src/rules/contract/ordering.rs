//! Whether the effects of a result, in the order in which they are built, order memory as the pattern does.
//!
//! What each scope needs is the memory model of gfx942 with the waves of a workgroup on one compute unit.

use wavelift_ir::{AddressSpace, Op, Traits, Value, field};
use wavelift_isa::{Field, field as modifier};

use super::access::named;
use crate::rules::meaning::no_meaning;
use crate::rules::run::Run;
use crate::rules::world::{Outcome, World, ensure};

/// The bits of `s_waitcnt`'s immediate that count vector memory accesses, and those for LDS and scalar ones.
const VECTOR_COUNT: u64 = 0xc00f;
const LOCAL_COUNT: u64 = 0x0f00;
/// The number by which `s_trap` asks the runtime to end the kernel.
const ABORT_TRAP: u64 = 2;

/// Something that keeps its place in a block.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Event {
    Access,
    /// A generic fence with these fields.
    Fence(u64),
    Wait(u64),
    /// Writes the caches back as far as this scope.
    WriteBack(Scope),
    Invalidate(Scope),
    /// Anything else, by its generic operation and its immediate.
    Other(Op, u64),
}

/// The values of `:scope`, widest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    System,
    Agent,
    Workgroup,
    Wave,
}

/// One direction of a fence.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Release,
    Acquire,
}

impl Scope {
    fn of(fields: u64) -> Self {
        [Self::System, Self::Agent, Self::Workgroup]
            .get(field::SCOPE.get(fields) as usize)
            .copied()
            .unwrap_or(Self::Wave)
    }
}

impl Side {
    fn is_in(self, fields: u64) -> bool {
        let own = if self == Self::Release { "release" } else { "acquire" };
        [own, "acq_rel", "seq_cst"].iter().any(|name| fields & field::ORDER.mask() == named(field::ORDER, name))
    }

    /// Whether `events` make this side of a fence with these fields.
    fn is_made_by(self, events: &[Event], fields: u64) -> bool {
        let scope = Scope::of(fields);
        let waits = |events: &[Event], count| {
            events.iter().any(|event| matches!(event, Event::Wait(code) if code & count == 0))
        };
        let drains = |events| waits(events, VECTOR_COUNT) && waits(events, LOCAL_COUNT);
        let by_instructions = match scope {
            // A wave sees its own accesses in order, so it is enough that the scheduler keeps them so.
            Scope::Wave => {
                events.iter().any(|event| matches!(event, Event::Wait(_) | Event::Other(Op::SCHED_BARRIER, 0)))
            }
            Scope::Workgroup => waits(events, LOCAL_COUNT),
            _ => events.iter().enumerate().any(|(index, event)| match (self, *event) {
                (Self::Release, Event::WriteBack(reach)) => reach <= scope && drains(&events[index..]),
                (Self::Acquire, Event::Invalidate(reach)) => reach <= scope && drains(&events[..index]),
                _ => false,
            }),
        };
        by_instructions
            || events.iter().any(|event| matches!(*event, Event::Fence(own) if self.is_in(own) && covers(own, fields)))
    }
}

/// Whether an ordering reaches as far as the `wanted` one, and into as many address spaces.
fn covers(fields: u64, wanted: u64) -> bool {
    Scope::of(fields) <= Scope::of(wanted) && field::ONE_SPACE.get(fields) <= field::ONE_SPACE.get(wanted)
}

impl<D: World> Run<'_, D> {
    pub(super) fn check_effects(&mut self, root: Value, result: Value) -> Outcome<()> {
        let is_event = |&value: &Value| self.f.nodes[value].op.is(Traits::EFFECT) && !self.reads_lanes(value);
        let nodes: Vec<_> = self.built().chain((result == root).then_some(root)).filter(is_event).collect();
        let events = nodes.iter().map(|&node| self.event(node)).collect::<Outcome<Vec<_>>>()?;
        if !is_event(&root) {
            return ensure(events.is_empty(), "the result has an effect, and the pattern has none");
        }
        let original = self.event(root)?;
        if !matches!(original, Event::Access | Event::Fence(_)) {
            return ensure(events == [original], "the result has another effect than the pattern");
        }
        let is_harmless = |event: &Event| match event {
            Event::Access => original == Event::Access,
            Event::Other(op, _) => *op == Op::SCHED_BARRIER,
            _ => true,
        };
        ensure(events.iter().all(is_harmless), "the result has an effect that the pattern lacks")?;
        if let Event::Fence(fields) = original {
            let is_made = |side: Side| !side.is_in(fields) || side.is_made_by(&events, fields);
            return ensure(is_made(Side::Release) && is_made(Side::Acquire), "the result orders less than the fence");
        }

        let accesses: Vec<_> = nodes.iter().copied().filter(|&node| self.is_access(node)).collect();
        let (wanted, own) = self.check_accesses(root, &accesses)?;
        let Some((index, &own)) = events.iter().position(|event| *event == Event::Access).zip(own.first()) else {
            return Ok(());
        };
        let (before, after) = (&events[..index], &events[index + 1..]);
        if field::ORDER.is_set(wanted) {
            ensure(covers(own, wanted), "the result is atomic within a narrower scope")?;
            let is_made =
                |side: Side, events| !side.is_in(wanted) || side.is_in(own) || side.is_made_by(events, wanted);
            ensure(
                is_made(Side::Release, before) && is_made(Side::Acquire, after),
                "the result orders less than the pattern",
            )?;
        }
        if field::VOLATILE.is_set(wanted) {
            let is_cached = self.is_machine(accesses[0])
                && !self.is_machine(root)
                && matches!(self.f.nodes[root].op, Op::LOAD | Op::STORE)
                && field::SPACE.get(own) != AddressSpace::LOCAL.0.into();
            let completes = after.iter().any(|event| matches!(event, Event::Wait(code) if code & VECTOR_COUNT == 0));
            ensure(!is_cached || completes, "nothing waits for a volatile access")?;
        }
        Ok(())
    }

    fn event(&self, value: Value) -> Outcome<Event> {
        let node = &self.f.nodes[value];
        let has = |field: Field| field.is_set(node.imm);
        let reach = match (has(modifier::SC1), has(modifier::SC0)) {
            (true, true) => Scope::System,
            (true, false) => Scope::Agent,
            _ => Scope::Wave,
        };
        // The hardware's immediates have 16 bits.
        let code = modifier::SIMM.get(node.imm);
        Ok(match node.op.name() {
            _ if self.is_access(value) => Event::Access,
            "fence" => Event::Fence(node.imm),
            "waitcnt" | "s_waitcnt" => Event::Wait(code),
            "buffer_wbl2" => Event::WriteBack(reach),
            "buffer_inv" => Event::Invalidate(reach),
            "barrier" | "s_barrier" => Event::Other(Op::BARRIER, 0),
            "setprio" | "s_setprio" => Event::Other(Op::SETPRIO, code),
            "sched_barrier" => Event::Other(Op::SCHED_BARRIER, node.imm),
            "trap" => Event::Other(Op::TRAP, ABORT_TRAP),
            "s_trap" => Event::Other(Op::TRAP, code),
            _ => return Err(no_meaning(node.op)),
        })
    }
}
