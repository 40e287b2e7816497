//! Rules that are read while the compiler runs.

use std::{error, fmt, sync::Arc};

use wavelift_isle::{Program, RuleId, Sources, interpret::Interpreter};

use crate::Rewriter;

/// The built-in rules and any number of others, ranked together. A clone shares them.
///
/// Loading checks names and types, and the engine refuses a kernel on which a rule builds something malformed. Neither
/// shows that a rule is right: `wavelift-fuzz` does.
#[derive(Clone)]
pub struct Rules(Arc<(Sources, Interpreter)>);

/// The faults in rule files, each with its place and snippet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RulesError(String);

impl Rules {
    /// Reads files, given as pairs of name and text, beside the built-in ones.
    pub fn load<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self, RulesError> {
        let sources = Sources::new(wavelift_rules::FILES.iter().copied().chain(files));
        match Interpreter::load(&sources, wavelift_rules::FILES.len()) {
            Ok(interpreter) => Ok(Self(Arc::new((sources, interpreter)))),
            Err(error) => Err(RulesError(sources.render(&error))),
        }
    }

    /// The built-in rules alone.
    pub fn built_in() -> Self {
        Self::load([]).expect("the build has checked them")
    }

    /// The files, the built-in ones first.
    pub fn sources(&self) -> &Sources {
        &self.0.0
    }

    /// What runs them.
    pub fn interpreter(&self) -> &Interpreter {
        &self.0.1
    }

    /// All that the files declare.
    pub fn program(&self) -> &Program {
        self.interpreter().program()
    }

    /// Every rule instance.
    pub fn all(&self) -> impl Iterator<Item = RuleId> + use<> {
        (0..self.program().rules.len()).map(RuleId)
    }

    /// The instances that are not built in.
    pub fn loaded(&self) -> impl Iterator<Item = RuleId> {
        self.all().filter(|&rule| self.is_loaded(rule))
    }

    /// Whether a rule is not built in.
    pub fn is_loaded(&self, rule: RuleId) -> bool {
        self.program()[rule].span.file >= wavelift_rules::FILES.len()
    }

    /// The instance of this name, or all instances of the rule of this name.
    pub fn named(&self, name: &str) -> Vec<RuleId> {
        let program = self.program();
        self.all().filter(|&rule| program[rule].name == name || program[rule].written_name() == name).collect()
    }

    /// Where a rule is written, as `file:line`.
    pub fn place(&self, rule: RuleId) -> String {
        let (file, line) = self.sources().place(self.program()[rule].span);
        format!("{file}:{line}")
    }
}

impl Rewriter {
    /// Sets the rules of later runs. With none, only the built-in ones run, and nothing is interpreted.
    pub fn set_rules(&mut self, rules: Option<&Rules>) {
        self.graph.interpreting.rules = rules.cloned();
    }
}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.loaded().map(|rule| &self.program()[rule].name)).finish()
    }
}

impl fmt::Display for RulesError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl error::Error for RulesError {}
