//! The e-graphs that simplify, legalize and select by rule.
//!
//! Needs a function that has been through the prepare stage. Leaves it at any stage up to fold, with the same blocks and
//! edges. `docs/architecture.md` says what keeps this sound.

mod assembly;
mod egraph;
mod facts;
mod forms;
mod gaps;
mod generic;
mod graph;
mod graphics;
mod host;
mod import;
mod known;
mod linkage;
mod loaded;
mod machine;
mod merge;
mod operands;
mod place;
mod rules;
mod saturate;
mod select;
mod show;
mod trace;
mod vet;

use wavelift_ir::{Function, Result, Stage, cfg::Cfg};
use wavelift_isa::Target;

use egraph::EGraph;
use forms::Forms;
use import::Importer;
use place::{Placer, cost};
use saturate::saturate;
use select::Selector;

pub use gaps::Gap;
pub use loaded::{Rules, RulesError};
pub use trace::{Attempt, Trace, Verdict};

/// How hard to try.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum OptLevel {
    /// Only the rules that legal code needs.
    O0,
    /// Every rule, once, as each node enters an acyclic e-graph.
    #[default]
    O1,
    /// Also the equalities to saturation in `egg`, if that gives cheaper code.
    O2,
}

/// What a [`Rewriter`] does.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The last stage to run.
    pub until: Stage,
    /// How hard to try.
    pub level: OptLevel,
    /// Treat every float operation as if it had the `contract` flag.
    pub contract_everywhere: bool,
}

/// The stages from simplify to fold.
#[derive(Default)]
pub struct Rewriter {
    graph: EGraph,
    importer: Importer,
    selector: Selector,
    placer: Placer,
}

impl Rewriter {
    /// Takes `f`, whose graph is `cfg`, from its stage to `options.until`, or to fold if that comes first.
    pub fn run(&mut self, f: &mut Function, cfg: &Cfg, target: &Target, options: &Options) -> Result<()> {
        let options = Options { until: options.until.min(Stage::Fold), ..*options };
        if f.stage >= options.until {
            return Ok(());
        }
        if options.level < OptLevel::O2 || f.stage >= Stage::Select {
            return self.rewrite(f, cfg, target, &options, None);
        }
        let mut saturated = f.clone();
        self.rewrite(f, cfg, target, &options, None)?;
        self.rewrite(
            &mut saturated,
            cfg,
            target,
            &Options { until: options.until.min(Stage::Legalize), ..options },
            None,
        )?;
        self.graph.reset(&saturated, cfg, target, &options);
        let mut forms = saturate(&saturated, cfg, &mut self.graph);
        self.rewrite(&mut saturated, cfg, target, &options, Some(&mut forms))?;
        if cost(&saturated, cfg) < cost(f, cfg) {
            *f = saturated;
        }
        Ok(())
    }

    /// One trip through the acyclic e-graph.
    fn rewrite(
        &mut self,
        f: &mut Function,
        cfg: &Cfg,
        target: &Target,
        options: &Options,
        forms: Option<&mut Forms>,
    ) -> Result<()> {
        self.graph.reset(f, cfg, target, options);
        self.importer.run(&mut self.graph, f, forms);
        self.selector.run(&mut self.graph, f, cfg, &self.importer, options.until >= Stage::Select);
        self.graph.record_trip();
        if let Some(error) = self.graph.error.take() {
            return Err(error);
        }
        f.stage = options.until;
        self.placer.run(&self.graph, &self.selector, cfg, f);
        Ok(())
    }
}
