//! Runs generic IR, from the translate stage to the legalize stage.
//!
//! Workgroups run one after another, and their waves in turns. The lanes of a wave run in lock-step: the wave always goes
//! to the earliest block that any lane waits at, in an order that brings lanes together again at joins and loop exits.
//! Pure operations mean what [`wavelift_semantics::generic`] says. Undefined behaviour stops the run.

mod access;
mod across;
mod buffer;
mod frame;
mod hardware;
mod layout;
mod matrix;
mod order;
mod registers;
mod wave;

use std::collections::HashMap;

use wavelift_ir::{Function, Global, Module, Op, Stage};
use wavelift_isa::Target;

use self::access::Memories;
use self::frame::{Body, instructions, named_globals};
use self::layout::Layout;
use self::wave::{State, Wave};
use crate::dispatch::Dispatch;
use crate::error::{Check, Error, Fault, Result, Stop};
use crate::launch::{Launch, Outcome, Stats};
use crate::memory::{Memory, garbage_bytes};
use crate::shuffle::LANES;

/// The instructions that a wave runs before the next has its turn, so that one wave may spin until another acts.
const TURN: u64 = 4096;

/// What all waves of a launch share, and none changes.
struct Kernel<'a> {
    module: &'a Module,
    /// The kernel, and the functions that it may call.
    bodies: Vec<Body<'a>>,
    launch: &'a Launch,
    target: &'a Target,
    layout: Layout,
    variation: u8,
}

/// Runs the kernel of `module` that `launch` names. The module must pass the verifier. `target` gives the size of a
/// wave and of LDS, the lane patterns and the format of buffer resources.
pub fn interpret(module: &Module, target: &Target, launch: &Launch) -> Result<Outcome> {
    interpret_varied(module, target, launch, 0)
}

/// As [`interpret()`], with other choices for each `variation` of what the IR leaves open: undefined values, the first
/// contents of static LDS and of the stack, and the addresses of variables. Results that vary are not well defined.
pub fn interpret_varied(module: &Module, target: &Target, launch: &Launch, variation: u8) -> Result<Outcome> {
    let missing = || Error::Launch(format!("the module has no kernel named `{}`", launch.kernel));
    let f =
        module.functions.iter().find(|f| f.name == launch.kernel && !f.attributes.is_callable).ok_or_else(missing)?;
    if f.stage > Stage::Legalize {
        return Err(Error::Launch(format!("`{}` is machine IR, and the interpreter runs only generic IR", f.name)));
    }
    if ![0, target.wave_size()].contains(&f.attributes.wave_size) {
        let (name, wanted, given) = (&f.name, f.attributes.wave_size, target.wave_size());
        return Err(Error::Launch(format!(
            "`{name}` is for waves of {wanted}, but those of {target} have {given} lanes"
        )));
    }
    let bodies = reached(module, f).into_iter().map(|f| Body::new(f, variation)).collect::<Result<Vec<_>>>()?;
    let mut memory = Memory::skewed(variation);
    let layout = Layout::new(module, &bodies, &mut memory, variation)?;
    let kernel = Kernel { module, launch, target, layout, bodies, variation };
    let mut dispatch = Dispatch::new(launch, &kernel.layout.signature, target, memory)?;
    let wave_count = launch.workgroup_size().div_ceil(target.wave_size());
    let mut waves: Vec<_> = (0..wave_count).map(|number| Wave::new(&kernel, number)).collect();
    let mut fresh_lds = garbage_bytes(dispatch.lds_bytes as usize);
    let mut fresh_scratch = garbage_bytes(dispatch.scratch_bytes as usize * launch.workgroup_size() as usize);
    if variation != 0 {
        let unwritten = fresh_lds[..kernel.layout.signature.lds_bytes as usize].iter_mut().chain(&mut fresh_scratch);
        unwritten.for_each(|byte| *byte = byte.wrapping_mul(variation - 1));
    }

    let mut stats = Stats::default();
    for workgroup in launch.workgroups() {
        let mut memories = Memories { dispatch: &mut dispatch, lds: fresh_lds.clone(), scratch: fresh_scratch.clone() };
        stats.instructions += run_workgroup(&kernel, workgroup, &mut waves, &mut memories)?;
    }
    Ok(dispatch.finish(stats))
}

/// The kernel, then each function whose address it can come by.
fn reached<'a>(module: &'a Module, kernel: &'a Function) -> Vec<&'a Function> {
    let (mut functions, mut next) = (vec![kernel], 0);
    if !instructions(kernel).any(|value| kernel.nodes[value].op == Op::CALL) {
        return functions;
    }
    let callable = module.functions.iter().filter(|f| f.attributes.is_callable && f.stage == kernel.stage);
    let mut others: HashMap<_, _> = callable.map(|f| (&f.name, f)).collect();
    let mut take = |global: Global| others.remove(&module.globals[global].name);
    functions
        .extend(module.globals.values().flat_map(|data| &data.pointers).filter_map(|pointer| take(pointer.target)));
    while let Some(&f) = functions.get(next) {
        functions.extend(named_globals(f).filter_map(&mut take));
        next += 1;
    }
    functions
}

/// Gives the number of instructions run.
fn run_workgroup(kernel: &Kernel, workgroup: [u32; 3], waves: &mut [Wave], memories: &mut Memories) -> Result<u64> {
    let limit = kernel.launch.instruction_limit;
    let mut count = 0;
    for wave in waves.iter_mut() {
        wave.start(workgroup, memories).map_err(|fault| kernel.stop(wave, fault))?;
    }
    while waves.iter().any(|wave| wave.state != State::Ended) {
        // A barrier waits only for the waves that have not ended.
        if waves.iter().all(|wave| wave.state != State::Running) {
            waves.iter_mut().filter(|wave| wave.state == State::AtBarrier).for_each(|wave| wave.state = State::Running);
        }
        for wave in waves.iter_mut() {
            let end_of_turn = count + TURN;
            while wave.state == State::Running && count < end_of_turn {
                if count == limit {
                    let cause = format!("the workgroup has run past the limit of {limit} instructions");
                    return Err(kernel.stop(wave, Check::Limit.fault(cause)));
                }
                wave.step(memories).map_err(|fault| kernel.stop(wave, fault))?;
                count += 1;
            }
        }
    }
    Ok(count)
}

impl Kernel<'_> {
    fn entry(&self) -> &Body<'_> {
        &self.bodies[0]
    }

    fn function_at(&self, address: u64) -> Option<&Body<'_>> {
        let (global, _) =
            self.layout.globals.iter().find(|(_, home)| home.is_some_and(|home| home.address == address))?;
        self.bodies[1..].iter().find(|body| body.f.name == self.module.globals[global].name)
    }

    fn stop(&self, wave: &Wave, fault: Fault) -> Error {
        let value = wave.frame.instruction();
        let node = &wave.frame.body.f.nodes[value];
        let instruction = format!("{value} = {} {}", node.op.name(), node.ty);
        let stop = Stop { fault, address: None, instruction, workgroup: wave.workgroup, wave: wave.number };
        Error::StoppedInIr(node.loc, Box::new(stop))
    }
}

/// The lanes whose bits are set in `mask`, from the lowest.
fn lanes_of(mask: u64) -> impl Iterator<Item = usize> {
    (0..LANES).filter(move |lane| mask >> lane & 1 != 0)
}
