//! The whole pipeline.

use wavelift_emit::Finisher;
use wavelift_ir::{Function, Globals, Result, Stage, cfg::Cfg};
use wavelift_machine::{Allocator, Linearizer, Scheduler};
use wavelift_prepare::Prepare;
use wavelift_rewrite::Rewriter;

use crate::timings::{Timings, time};
use crate::{OptLevel, Options};

/// Every pass, each with the buffers that it keeps.
#[derive(Default)]
pub struct Pipeline {
    /// The graph of the function in hand, from the prepare stage to linearize.
    cfg: Cfg,
    prepare: Prepare,
    rewriter: Rewriter,
    linearizer: Linearizer,
    scheduler: Scheduler,
    allocator: Allocator,
    finisher: Finisher,
}

impl Pipeline {
    /// Takes `f` from its stage to `options.stop_after`.
    pub fn run(&mut self, f: &mut Function, globals: &Globals, options: &Options, timings: &mut Timings) -> Result<()> {
        if (Stage::Prepare..Stage::Linearize).contains(&f.stage) {
            self.cfg.compute(f);
        }
        while f.stage < options.stop_after {
            let mut spent = Default::default();
            time(options.timed, &mut spent, || self.step(f, globals, options))?;
            timings.stages[f.stage as usize] += spent;
            if options.verify {
                verify(f, globals)?;
            }
        }
        Ok(())
    }

    /// Runs the pass that follows the stage of `f`.
    fn step(&mut self, f: &mut Function, globals: &Globals, options: &Options) -> Result<()> {
        let (target, optimise) = (&options.target, options.level > OptLevel::O0);
        match f.stage {
            Stage::Translate => self.prepare.run(f, &mut self.cfg, globals, target, optimise),
            Stage::Prepare | Stage::Simplify | Stage::Legalize | Stage::Select => {
                self.rewriter.set_rules(options.rules.as_ref());
                self.rewriter.run(f, &self.cfg, target, &options.rewriting())?;
                if options.rules.is_some() { verify_rewritten(f, globals) } else { Ok(()) }
            }
            Stage::Fold => self.linearizer.run(f, &mut self.cfg),
            Stage::Linearize => self.scheduler.run(f, target, &options.allocating(), options.level == OptLevel::O2),
            Stage::Schedule => self.allocator.run(f, target, &options.allocating()),
            Stage::Allocate => self.finisher.run(f, target, optimise),
            Stage::Finish => Ok(()),
        }
    }
}

/// A pass was given sound IR, so a fault in what it leaves is the compiler's and not the input's.
fn verify(f: &Function, globals: &Globals) -> Result<()> {
    wavelift_ir::verify(f, globals)
        .map_err(|error| error.loc.error(format!("internal error after {}: {error}", f.stage)))
}

/// Later passes trust their input, which a loaded rule has had a hand in.
fn verify_rewritten(f: &Function, globals: &Globals) -> Result<()> {
    wavelift_ir::verify(f, globals)
        .map_err(|error| error.loc.error(format!("the loaded rules leave faulty IR: {error}")))
}
