//! The emulator of machine code. This file launches workgroups and lets their waves take turns; `wave` runs one
//! instruction.

mod access;
mod counters;
mod cycles;
mod descriptor;
mod hazard;
mod image;
mod lds;
mod matrix;
mod registers;
mod site;
mod wave;

use std::fmt;
use std::sync::OnceLock;

use wavelift_isa::{Inst, InstError, Target};

use self::descriptor::Descriptor;
use self::image::{Image, Kernel, refuse};
use self::lds::Lds;
use self::site::Site;
use self::wave::{Shared, State, Wave};
use crate::dispatch::{Dispatch, Signature};
use crate::error::{Check, Error, Fault, Result, Stop};
use crate::expect::little_endian;
use crate::launch::{Launch, Outcome, Stats};
use crate::memory::{Memory, garbage_bytes};
use crate::shuffle::LANES;

/// The instructions that a wave runs before the next has its turn, so that one which spins on another's write ends.
const TURN_INSTRUCTIONS: u64 = 10_000;
const INSTRUCTION_ALIGN: usize = 4;

/// A loaded code object, from any compiler. It can be launched many times, and from several threads.
#[derive(Debug)]
pub struct CodeObject {
    image: Image,
    target: Target,
    /// For each dword of code, the instruction that starts there, once a wave has come to it. Code may hold data, and
    /// a call may go anywhere, so nothing is decoded ahead.
    sites: Vec<OnceLock<Box<Site>>>,
}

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
}

impl fmt::Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { workgroup: [x, y, z], wave, address, exec, inst } = self;
        write!(f, "{x},{y},{z} wave {wave:<2} exec {exec:016x} {address:#8x}: {inst}")
    }
}

impl CodeObject {
    /// Loads the bytes of a linked code object.
    pub fn load(bytes: &[u8]) -> Result<Self> {
        let image = Image::read(bytes)?;
        let target = Target::from_elf_flags(image.flags).ok_or_else(|| {
            let (machine, known) = (image.flags as u8, Target::processors().collect::<Vec<_>>().join(", "));
            refuse(format!("the code object is for an unsupported processor ({machine:#x}); the emulator runs {known}"))
        })?;
        let sites = (0..image.executable.len() / INSTRUCTION_ALIGN).map(|_| OnceLock::new()).collect();
        Ok(Self { image, target, sites })
    }

    /// The processor and settings that it was compiled for.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The names of its kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.image.kernels.iter().map(|kernel| kernel.name.as_str())
    }

    /// Runs a launch to its end, or to the first failed check.
    pub fn run(&self, launch: &Launch) -> Result<Outcome> {
        self.trace(launch, &mut |_| {})
    }

    /// As [`run`](Self::run), and calls `observer` before each instruction.
    pub fn trace(&self, launch: &Launch, observer: &mut dyn FnMut(Step<'_>)) -> Result<Outcome> {
        let kernel = self.kernel(&launch.kernel)?;
        let descriptor = Descriptor::read(&self.image.bytes, kernel.descriptor)?;
        let signature = Signature {
            lds_bytes: descriptor.lds_bytes(),
            scratch_bytes: descriptor.scratch_bytes().unwrap_or(0),
            dynamic_stack: kernel.signature.dynamic_stack && descriptor.scratch_bytes().is_some(),
            ..kernel.signature.clone()
        };
        let mut memory = Memory::default();
        let image_base = self.image.map(&mut memory);
        let mut dispatch = Dispatch::new(launch, &signature, memory)?;
        let user_sgprs = descriptor.user_sgprs(&dispatch)?;
        let lds = garbage_bytes(dispatch.lds_bytes as usize);
        let scratch = garbage_bytes(dispatch.scratch_bytes.next_multiple_of(4) as usize * LANES);

        let mut stats = Stats::default();
        for workgroup in launch.workgroups() {
            let start = |number| descriptor.start(launch, &user_sgprs, workgroup, number);
            let numbers = 0..launch.workgroup_size().div_ceil(LANES as u32);
            let mut waves: Vec<_> =
                numbers.map(|n| Wave::new(n, descriptor.entry, start(n), scratch.clone())).collect();
            stats.waves += waves.len() as u64;
            let mut shared = Shared {
                target: self.target,
                descriptor: &descriptor,
                image_base,
                memory: &mut dispatch.memory,
                lds: Lds::new(lds.clone()),
                stats: &mut stats,
            };
            self.run_workgroup(workgroup, &mut waves, &mut shared, launch.instruction_limit, observer)?;
        }
        Ok(dispatch.finish(stats))
    }

    fn kernel(&self, name: &str) -> Result<&Kernel> {
        self.image.kernels.iter().find(|kernel| kernel.name == name).ok_or_else(|| {
            let names: Vec<_> = self.kernels().map(|name| format!("`{name}`")).collect();
            let known = if names.is_empty() { "none".into() } else { names.join(", ") };
            Error::Launch(format!("there is no kernel `{name}`; the code object has {known}"))
        })
    }

    fn run_workgroup<'a>(
        &'a self,
        workgroup: [u32; 3],
        waves: &mut [Wave<'a>],
        shared: &mut Shared<'_>,
        limit: u64,
        observer: &mut dyn FnMut(Step<'_>),
    ) -> Result<()> {
        let last = shared.stats.instructions.saturating_add(limit);
        let any = |waves: &[Wave<'_>], state| waves.iter().position(|wave| wave.state == state);
        while any(waves, State::Running).is_some() {
            for index in 0..waves.len() {
                let (waiting, wave) = (any(waves, State::AtBarrier), &mut waves[index]);
                let end_of_turn = shared.stats.instructions + TURN_INSTRUCTIONS;
                while wave.state == State::Running && shared.stats.instructions < end_of_turn {
                    let (address, number) = (wave.next, wave.number);
                    let stop = |fault| self.stop(fault, address, workgroup, number);
                    let site = self.site(address).map_err(stop)?;
                    if shared.stats.instructions >= last {
                        return Err(stop(endless(limit, waiting)));
                    }
                    let exec = wave.registers.exec();
                    observer(Step { workgroup, wave: number, address: address as u64, exec, inst: &site.inst });
                    wave.step(site, shared).map_err(stop)?;
                    if wave.state == State::Running && self.slot(wave.next).is_none() {
                        return Err(stop(outside_the_code()));
                    }
                }
            }
            // As in hardware, a barrier does not wait for waves that have ended.
            if any(waves, State::Running).is_none() {
                let live = waves.iter().filter(|wave| wave.state == State::AtBarrier);
                shared.lds.pass_barrier(live.flat_map(Wave::unsettled_lds));
                waves
                    .iter_mut()
                    .filter(|wave| wave.state == State::AtBarrier)
                    .for_each(|wave| wave.state = State::Running);
            }
        }
        Ok(())
    }

    #[inline]
    fn slot(&self, address: usize) -> Option<&OnceLock<Box<Site>>> {
        let offset = address.checked_sub(self.image.executable.start)?;
        self.sites.get(offset / INSTRUCTION_ALIGN).filter(|_| address.is_multiple_of(INSTRUCTION_ALIGN))
    }

    #[inline]
    fn site(&self, address: usize) -> std::result::Result<&Site, Fault> {
        let slot = self.slot(address).ok_or_else(outside_the_code)?;
        if let Some(site) = slot.get() {
            return Ok(site);
        }
        let (inst, size) = self.decode(address)?;
        let site = Box::new(Site::new(address, address + size, inst)?);
        Ok(slot.get_or_init(|| site))
    }

    fn decode(&self, address: usize) -> std::result::Result<(Inst, usize), Fault> {
        wavelift_isa::decode(self.code_from(address), &self.target).map_err(|error| {
            let check = if error == InstError::Register { Check::Register } else { Check::Unsupported };
            check.fault(error.to_string())
        })
    }

    fn code_from(&self, address: usize) -> &[u8] {
        self.image.bytes.get(address..self.image.executable.end).unwrap_or_default()
    }

    #[cold]
    fn stop(&self, fault: Fault, address: usize, workgroup: [u32; 3], wave: u32) -> Error {
        let word = self.code_from(address).get(..INSTRUCTION_ALIGN).map_or(0, little_endian);
        let instruction =
            self.decode(address).map_or_else(|_| format!(".long {word:#010x}"), |(inst, _)| inst.to_string());
        Stop { fault, address: Some(address as u64), instruction, workgroup, wave }.into()
    }
}

fn outside_the_code() -> Fault {
    Check::Access.fault("the wave goes on to an address that is misaligned or outside the code")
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
