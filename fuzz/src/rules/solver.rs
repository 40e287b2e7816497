//! A z3 process, and what it has answered before.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use wavelift_semantics::{Detail, Smt, Term, Word};

const PROGRAM: &str = "z3";
/// Sums of products are put in a normal form first, since no SAT solver sees that two multipliers agree.
const TACTIC: &str = "(then simplify propagate-values solve-eqs (using-params simplify :som true) fpa2bv qfbv)";

/// z3's own measure of work, about 0.3 s of it. Unlike a time, it gives the same answers on a busy machine.
const BRIEF: u32 = 2_000_000;
const UNLIMITED: u32 = 0;
/// All the questions about one instance together get as long as this many.
const TIMEOUTS_PER_INSTANCE: u32 = 6;

/// Whether the one-bit `goal` can be 1.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub goal: Term<'a>,
    /// Variables that are given values.
    pub fixed: &'a [(Term<'a>, u64)],
    /// The terms whose values an example should have.
    pub shown: &'a [Term<'a>],
    pub detail: Detail,
}

impl<'a> From<Term<'a>> for Question<'a> {
    fn from(goal: Term<'a>) -> Self {
        Self { goal, fixed: &[], shown: &[], detail: Detail::Exact }
    }
}

/// Whether a goal can hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Never,
    /// It does when the terms that were asked for have these values.
    Example(Vec<u128>),
    Unknown,
}

/// Answers by the text of their questions. Many shapes differ only in what a question does not depend on.
pub type Cache = Mutex<FxHashMap<String, Answer>>;

pub struct Solver<'a> {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    cache: &'a Cache,
    timeout: Duration,
    /// When the instance that is being proved has had its time.
    deadline: Instant,
}

impl<'a> Solver<'a> {
    pub fn start(cache: &'a Cache, timeout: Duration) -> io::Result<Self> {
        let started = Command::new(PROGRAM).arg("-in").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = started
            .map_err(|error| io::Error::new(error.kind(), format!("cannot run `{PROGRAM}` from PATH: {error}")))?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).expect("both are piped");
        Ok(Self { process, input, output: BufReader::new(output), cache, timeout, deadline: Instant::now() })
    }

    /// Starts the clock of an instance.
    pub fn begin(&mut self) {
        self.deadline = Instant::now() + self.timeout * TIMEOUTS_PER_INSTANCE;
    }

    /// Asks a question, with all the time that is allowed.
    pub fn ask(&mut self, question: Question) -> io::Result<Answer> {
        self.ask_within(question, UNLIMITED)
    }

    /// Asks a question that is worth splitting if it is not easy.
    pub fn ask_briefly(&mut self, question: Question) -> io::Result<Answer> {
        self.ask_within(question, BRIEF)
    }

    fn ask_within(&mut self, question: Question, work: u32) -> io::Result<Answer> {
        let (smt, Question { goal, fixed, shown, detail }) = (Smt::default(), question);
        let (mut goal, mut variables) = smt.isolate(goal, shown, fixed, detail);
        if goal.is_known_zero() {
            return Ok(Answer::Never);
        }
        for term in &mut variables {
            let variable = smt.variable(term.width());
            (goal, *term) = (goal & variable.equals(*term), variable);
        }
        let names: Vec<_> = variables.iter().map(Term::to_string).collect();
        let check = format!(
            "(set-option :rlimit {work})(check-sat-using (try-for {TACTIC} {}))(set-option :rlimit {UNLIMITED})",
            self.timeout.as_millis()
        );
        // The names are part of the question, and so of its key in the cache.
        let script = format!("(push)\n{}; {names:?}\n{check}", smt.assertion(goal, &variables));
        if let Some(answer) = self.cache.lock().expect("no thread panics").get(&script) {
            return Ok(answer.clone());
        }
        if Instant::now() > self.deadline {
            return Ok(Answer::Unknown);
        }
        let answer = match self.say(&script)?.as_str() {
            "unsat" => Answer::Never,
            "unknown" => Answer::Unknown,
            "sat" => Answer::Example(names.iter().map(|name| self.value(name)).collect::<io::Result<_>>()?),
            other => return Err(unexpected(other)),
        };
        writeln!(self.input, "(pop)")?;
        // A path is replayed by asking again, so the first answer stands even if another thread has found another.
        Ok(self.cache.lock().expect("no thread panics").entry(script).or_insert(answer).clone())
    }

    fn value(&mut self, name: &str) -> io::Result<u128> {
        let text = self.say(&format!("(eval {name} :completion true)"))?;
        let value = match text.split_at_checked(2) {
            Some(("#x", digits)) => u128::from_str_radix(digits, 16).ok(),
            Some(("#b", digits)) => u128::from_str_radix(digits, 2).ok(),
            _ => None,
        };
        value.ok_or_else(|| unexpected(&text))
    }

    /// Sends commands that print one line between them, and gives that line.
    fn say(&mut self, commands: &str) -> io::Result<String> {
        self.input.write_all(format!("{commands}\n").as_bytes())?;
        let mut line = String::new();
        self.output.read_line(&mut line)?;
        Ok(line.trim().into())
    }
}

fn unexpected(text: &str) -> io::Error {
    io::Error::other(format!("`{PROGRAM}` answers `{text}`"))
}

impl Drop for Solver<'_> {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
