//! The emulator of machine code. This file launches workgroups and lets their waves take turns; `wave` runs one
//! instruction.

mod access;
mod across;
mod action;
mod alu;
mod code;
mod counters;
mod cycles;
mod descriptor;
mod errata;
mod graphics;
mod hazard;
mod image;
mod lds;
mod matrix;
mod mode;
mod race;
mod registers;
mod scratch;
mod shader;
mod site;
mod texture;
mod wave;

use std::fmt;

use wavelift_isa::{Inst, Target};

use self::alu::Alu;
use self::code::Code;
use self::descriptor::Descriptor;
use self::image::{Image, Kernel, target_of};
use self::lds::Lds;
use self::race::Watch;
use self::scratch::Scratch;
use self::wave::{Shared, State, Wave};
use crate::dispatch::{Checked, Dispatch, Signature};
use crate::error::{Check, Error, Fault, Result, Stop};
use crate::launch::{Launch, Outcome, Stats};
use crate::memory::{Memory, garbage_bytes};

pub use self::shader::ShaderObject;

/// The instructions that a wave runs before the next has its turn, so that one which spins on another's write ends.
const TURN_INSTRUCTIONS: u64 = 10_000;

/// What a run of a launch is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// The results, and whether the waves may conflict on LDS.
    Results,
    /// The results with the waves of each workgroup in the opposite order.
    OtherOrder,
    /// The instructions that conflict.
    Conflict,
}

/// What a run has shown.
struct Findings {
    outcome: Outcome,
    /// Whether the waves may conflict, and nothing else lets their order show.
    may_race: bool,
    conflict: Option<Stop>,
}

/// A loaded code object, from any compiler. It can be launched many times, and from several threads.
#[derive(Debug)]
pub struct CodeObject {
    image: Image,
    target: Target,
}

/// What is called before each instruction.
type Observer<'a, 'b> = Option<&'a mut (dyn FnMut(Step<'_>) + 'b)>;

/// An instruction that a wave is about to run.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    /// The workgroup's id.
    pub workgroup: [u32; 3],
    /// The wave's number in its workgroup.
    pub wave: u32,
    /// The instruction's address in the code object.
    pub address: u64,
    /// The active lanes.
    pub exec: u64,
    /// The instruction.
    pub inst: &'a Inst,
    /// The second half, if it is a VOPD pair.
    pub partner: Option<&'a Inst>,
    /// The processor, with the wave's size.
    pub target: &'a Target,
}

impl fmt::Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { workgroup: [x, y, z], wave, address, exec, inst, partner, target } = self;
        let inst = site::text(inst, *partner, target);
        write!(f, "{x},{y},{z} wave {wave:<2} exec {exec:016x} {address:#8x}: {inst}")
    }
}

impl CodeObject {
    /// Loads the bytes of a linked code object.
    pub fn load(bytes: &[u8]) -> Result<Self> {
        let image = Image::read(bytes)?;
        let target = target_of(image.flags)?;
        Ok(Self { image, target })
    }

    /// The processor and settings that it was compiled for.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The names of its kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.image.kernels.iter().map(|kernel| kernel.name.as_str())
    }

    /// Checks a launch against what the metadata says of its kernel, and runs nothing.
    pub fn check<'a>(&'a self, launch: &'a Launch) -> Result<Checked<'a>> {
        Checked::new(launch, &self.kernel(&launch.kernel)?.signature, &self.target)
    }

    /// Runs a launch to its end, or to the first failed check.
    pub fn run(&self, launch: &Launch) -> Result<Outcome> {
        self.observe(launch, None)
    }

    /// As [`run`](Self::run), and calls `observer` before each instruction.
    pub fn trace(&self, launch: &Launch, observer: &mut dyn FnMut(Step<'_>)) -> Result<Outcome> {
        self.observe(launch, Some(observer))
    }

    fn observe(&self, launch: &Launch, observer: Observer<'_, '_>) -> Result<Outcome> {
        let Findings { outcome, may_race, .. } = self.dispatch(launch, Purpose::Results, observer)?;
        let agrees = |other: Findings| other.outcome.buffers == outcome.buffers;
        if !may_race || self.dispatch(launch, Purpose::OtherOrder, None).is_ok_and(agrees) {
            return Ok(outcome);
        }
        self.dispatch(launch, Purpose::Conflict, None)?.conflict.map_or(Ok(outcome), |conflict| Err(conflict.into()))
    }

    fn dispatch(&self, launch: &Launch, purpose: Purpose, mut observer: Observer<'_, '_>) -> Result<Findings> {
        let kernel = self.kernel(&launch.kernel)?;
        let descriptor = Descriptor::read(&self.image.bytes, kernel.descriptor, self.target)?;
        let (target, lanes) = (descriptor.target, descriptor.target.wave_size());
        let code = Code::new(&self.image, target);
        let signature = Signature {
            lds_bytes: descriptor.lds_bytes(),
            scratch_bytes: descriptor.scratch_bytes().unwrap_or(0),
            dynamic_stack: kernel.signature.dynamic_stack && descriptor.scratch_bytes().is_some(),
            ..kernel.signature.clone()
        };
        let mut memory = Memory::default();
        let image_base = self.image.map(&mut memory);
        let mut dispatch = Dispatch::new(launch, &signature, &target, memory)?;
        let user_sgprs = descriptor.user_sgprs(&dispatch)?;
        let garbage = garbage_bytes(dispatch.lds_bytes as usize);
        let scratch = Scratch::new(dispatch.scratch_bytes, lanes as usize);
        let wave_count = launch.workgroup_size().div_ceil(lanes);
        let watch = match purpose {
            Purpose::Results if wave_count > 1 => Watch::roughly(garbage.len()),
            Purpose::Conflict => Watch::exactly(garbage.len()),
            _ => Watch::default(),
        };
        let (mut lds, mut alu) = (Lds::new(garbage.clone(), target.family(), watch), Alu::default());

        let (mut stats, mut conflict) = (Stats::default(), None);
        for workgroup in launch.workgroups() {
            let start = |number| descriptor.start(launch, &user_sgprs, workgroup, number);
            let mut waves: Vec<_> =
                (0..wave_count).map(|n| Wave::new(n, &descriptor, start(n), scratch.for_wave(n))).collect();
            if purpose == Purpose::OtherOrder {
                waves.reverse();
            }
            stats.waves += waves.len() as u64;
            lds.reset(&garbage);
            let mut shared = Shared {
                target,
                image_base,
                memory: &mut dispatch.memory,
                lds: &mut lds,
                alu: &mut alu,
                stats: &mut stats,
                graphics: Default::default(),
            };
            run_workgroup(
                &code,
                workgroup,
                &mut waves,
                &mut shared,
                launch.instruction_limit,
                observer.as_deref_mut(),
            )?;
            conflict = lds.watch.conflict().map(|found| Stop {
                fault: found.fault(),
                address: Some(found.later.address as u64),
                instruction: code.text(found.later.address),
                workgroup,
                wave: found.later.wave,
            });
            if conflict.is_some() {
                break;
            }
        }
        Ok(Findings { outcome: dispatch.finish(stats), may_race: lds.watch.may_race(), conflict })
    }

    fn kernel(&self, name: &str) -> Result<&Kernel> {
        self.image.kernels.iter().find(|kernel| kernel.name == name).ok_or_else(|| {
            let names: Vec<_> = self.kernels().map(|name| format!("`{name}`")).collect();
            let known = if names.is_empty() { "none".into() } else { names.join(", ") };
            Error::Launch(format!("there is no kernel `{name}`; the code object has {known}"))
        })
    }
}

fn run_workgroup<'a>(
    code: &'a Code<'_>,
    workgroup: [u32; 3],
    waves: &mut [Wave<'a>],
    shared: &mut Shared<'_>,
    limit: u64,
    mut observer: Observer<'_, '_>,
) -> Result<()> {
    let last = shared.stats.instructions.saturating_add(limit);
    let any = |waves: &[Wave<'_>], state| waves.iter().position(|wave| wave.state == state);
    while any(waves, State::Running).is_some() {
        for index in 0..waves.len() {
            let (waiting, wave) = (any(waves, State::AtBarrier), &mut waves[index]);
            let end_of_turn = shared.stats.instructions + TURN_INSTRUCTIONS;
            while wave.state == State::Running && shared.stats.instructions < end_of_turn {
                let (address, number) = (wave.next, wave.number);
                let stop = |fault| -> Error {
                    Stop {
                        fault,
                        address: Some(address as u64),
                        instruction: code.text(address),
                        workgroup,
                        wave: number,
                    }
                    .into()
                };
                let site = code.site(address).map_err(stop)?;
                if shared.stats.instructions >= last {
                    return Err(stop(endless(limit, waiting)));
                }
                if let Some(observer) = &mut observer {
                    let (exec, inst, partner, target) =
                        (wave.registers.exec(), &site.inst, site.partner.as_ref(), &site.target);
                    observer(Step { workgroup, wave: number, address: address as u64, exec, inst, partner, target });
                }
                wave.step(site, shared).and_then(|()| wave.reach_epilogue(Some(site), shared)).map_err(stop)?;
                if wave.state == State::Running {
                    code.slot(wave.next).map_err(stop)?;
                }
            }
        }
        // As in hardware, a barrier does not wait for waves that have ended.
        if any(waves, State::Running).is_none() {
            let live = waves.iter().filter(|wave| wave.state == State::AtBarrier);
            shared.lds.pass_barrier(live.flat_map(Wave::unsettled_lds));
            waves.iter_mut().filter(|wave| wave.state == State::AtBarrier).for_each(Wave::pass_barrier);
        }
    }
    Ok(())
}

/// `waiting` is a wave that stands at a barrier.
fn endless(limit: u64, waiting: Option<usize>) -> Fault {
    let cause = format!("the workgroup is past the limit of {limit} instructions");
    match waiting {
        Some(wave) => {
            Check::Barrier.fault(format!("{cause}, and this wave has not come to the barrier where wave {wave} waits"))
        }
        None => Check::Limit.fault(cause),
    }
}
