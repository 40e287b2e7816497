//! The passes that ready generic IR for rewriting.
//!
//! They take verified IR of the translate stage, and leave what `docs/architecture.md` promises after **prepare**.

mod address_spaces;
mod arguments;
mod canonical;
mod close_loops;
mod edit;
mod erase;
mod expand;
mod fat;
mod flatten;
mod hoist;
mod inline;
mod invariant;
mod irreducible;
mod layout;
mod link;
mod order;
mod pointers;
mod promote;
mod rotate;
mod specialize;
mod switch;
mod tidy;
mod uniformity;
mod unroll;

use std::mem;

use cranelift_entity::PrimaryMap;
use wavelift_ir::{Function, Global, GlobalData, Result, Stage, cfg::Cfg};
use wavelift_isa::Target;

pub use link::link;
pub use specialize::specialize;

use crate::expand::{atomic, bypass, combine, helpers, waterfall};

/// Promoting a slot that holds the address of another may free that one; this many levels are followed.
const PROMOTION_ROUNDS: usize = 4;
/// A loop may be unrolled once those within it are gone; this many levels are followed.
const UNROLLING_ROUNDS: usize = 3;

/// The prepare stage.
#[derive(Default)]
pub struct Prepare {
    editor: edit::Editor,
    switches: switch::Switches,
    pointers: pointers::Pointers,
    promoter: promote::Promoter,
    invariance: invariant::Invariance,
    layout: layout::Layout,
    arguments: arguments::Arguments,
    rotator: rotate::Rotator,
    hoister: hoist::Hoister,
    unroller: unroll::Unroller,
    canonical: canonical::Canonical,
    order: order::Order,
    uniformity: uniformity::Uniformity,
    closer: close_loops::Closer,
}

impl Prepare {
    /// Prepares `f`, of the module that has these `globals`. That must have been through [`link`].
    /// With `optimise` it also flattens short branches, and rotates and unrolls loops. It leaves the new graph in `cfg`.
    pub fn run(
        &mut self,
        f: &mut Function,
        cfg: &mut Cfg,
        globals: &PrimaryMap<Global, GlobalData>,
        target: &Target,
        optimise: bool,
    ) -> Result<()> {
        mem::swap(cfg, &mut self.editor.cfg);
        // A refusal may leave edits behind that the next function must not see.
        self.run_passes(f, globals, target, optimise).inspect_err(|_| self.editor = edit::Editor::default())?;
        mem::swap(cfg, &mut self.editor.cfg);
        Ok(())
    }

    fn run_passes(
        &mut self,
        f: &mut Function,
        globals: &PrimaryMap<Global, GlobalData>,
        target: &Target,
        optimise: bool,
    ) -> Result<()> {
        if ![0, target.wave_size()].contains(&f.attributes.wave_size) {
            let (wanted, given) = (f.attributes.wave_size, target.wave_size());
            return Err(f.loc.error(format!(
                "the kernel is for waves of {wanted} and the target has {given}; on RDNA, pass --mattr=+wavefrontsize{wanted}"
            )));
        }
        self.lower_memory(f, globals, target)?;
        self.shape_control(f, target, optimise);
        self.mark_divergence(f, target, optimise);
        if f.attributes.is_callable {
            arguments::add_return_address(f);
        }
        f.stage = Stage::Prepare;
        Ok(())
    }

    /// Leaves a reducible function of plain branches, whose pointers are integers.
    fn lower_memory(
        &mut self,
        f: &mut Function,
        globals: &PrimaryMap<Global, GlobalData>,
        target: &Target,
    ) -> Result<()> {
        let Self { editor, pointers, .. } = self;
        if f.attributes.denormal_modes.is_some() {
            expand::run(f, expand::denormals::is_wanted, expand::denormals::expand);
        }
        expand::run(f, expand::is_loop, expand::as_loop);
        self.switches.lower(f)?;
        tidy::run(f, editor);
        if f.nodes.values().any(|node| fat::is_wanted(node.ty)) {
            fat::lower(f, target, editor)?;
        }
        irreducible::run(f, &mut self.switches, editor)?;
        pointers.analyse(f, &editor.cfg);
        for _ in 0..PROMOTION_ROUNDS {
            if !self.promoter.run(f, pointers, editor) {
                break;
            }
            tidy::run(f, editor);
            pointers.analyse(f, &editor.cfg);
        }

        address_spaces::run(f, pointers, editor)?;
        self.invariance.mark(f, pointers, &editor.cfg);
        self.layout.run(f, globals, target, pointers, editor)?;
        editor.commit(f);
        self.arguments.lower(f, target);
        erase::run(f);
        Ok(())
    }

    fn shape_control(&mut self, f: &mut Function, target: &Target, optimise: bool) {
        if optimise && f.blocks.len() > 1 {
            flatten::run(f, &mut self.editor);
            self.optimise_loops(f, target);
        }
        let editor = &mut self.editor;
        if optimise && expand::run(f, bypass::is_wanted, bypass::expand) {
            editor.cfg.compute(f);
        }
        // A helper must not enter the loop of an atomic update, which it could never leave.
        if f.attributes.shader.is_some() && helpers::is_wanted(f) {
            self.canonical.run(f, editor);
            self.order.run(f, editor);
            helpers::run(f, editor);
        }
        if expand::run(f, |node| atomic::is_wanted(node, target), |code, node| Some(atomic::expand(code, node, target)))
        {
            editor.cfg.compute(f);
        }
    }

    /// Orders the blocks and finds what diverges, with the expansions that depend on it.
    fn mark_divergence(&mut self, f: &mut Function, target: &Target, optimise: bool) {
        let Self { editor, pointers, .. } = self;
        // A helper lane must not act for the others.
        let mut combines = optimise
            && pointers.has_atomics
            && !f.attributes.is_graphics()
            && f.nodes.values().any(combine::is_candidate);
        // Each of the two expansions happens at most once.
        loop {
            self.canonical.run(f, editor);
            self.order.run(f, editor);
            let (needs_waterfall, uniformity) = (self.uniformity.mark(f, &editor.cfg, combines), &self.uniformity);
            if needs_waterfall {
                expand::run(f, waterfall::is_wanted, |code, node| waterfall::expand(code, node, uniformity));
            } else if mem::take(&mut combines) && f.nodes.values().any(|node| combine::is_wanted(f, node, uniformity)) {
                let lanes = target.wave_size();
                expand::run(f, combine::is_candidate, |code, node| {
                    Some(combine::expand(code, node, uniformity, lanes))
                });
            } else {
                break;
            }
            editor.cfg.compute(f);
        }
        self.closer.run(f, &self.uniformity.pending, editor);
    }

    fn optimise_loops(&mut self, f: &mut Function, target: &Target) {
        let (editor, is_specialized) = (&mut self.editor, f.attributes.is_specialized);
        let has_rotated = editor.cfg.has_loops() && self.rotator.run(f, editor);
        if has_rotated {
            self.hoister.run(f, &self.rotator.params, editor);
        }
        let is_wanted = |counter| is_specialized || self.rotator.params.contains(counter);
        for _ in 0..UNROLLING_ROUNDS {
            if !(has_rotated || is_specialized) || !self.unroller.run(f, target, is_wanted, editor) {
                break;
            }
        }
    }
}
