//! What the rules do to a module, for `wavelift explain` and `wavelift rules coverage`.

use wavelift_ir::Function;
use wavelift_isle::RuleId;
use wavelift_rewrite::Rewriter;

use crate::{Compiler, Emit, Error, Options, Result, Rules, Stage, Trace};

/// Takes each kernel of `text` through rewriting, and gives it with its trace. The rules are interpreted, which gives
/// the same instructions as compiling does. A kernel that they refuse says so in [`Trace::refusal`].
///
/// `rules` takes the place of `options.rules`. Every attempt of the `watched` instances of a rule is noted.
pub fn trace(text: &str, options: &Options, rules: &Rules, watched: &[RuleId]) -> Result<Vec<(Function, Trace)>> {
    let prepared = Compiler::new(Options { stop_after: Stage::Prepare, ..options.clone() }).compile(text, Emit::Ir)?;
    if let Some(f) = prepared.module.functions.iter().find(|f| f.stage > Stage::Fold) {
        return Err(Error::locate(f.loc.error(format!("the kernel is past the rules: it is at {}", f.stage)), text));
    }
    let mut rewriter = Rewriter::default();
    let traced = prepared.module.functions.into_iter().map(|mut f| {
        let mut trace = rewriter.trace(&mut f, &options.target, &options.rewriting(), rules, watched);
        trace.refusal = trace.refusal.map(|error| error.or_at(f.loc));
        (f, trace)
    });
    Ok(traced.collect())
}
