//! A directory in which the program runs.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

pub struct Session(TempDir);

impl Session {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let session = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| session.write(name, text));
        session
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    /// Checks the exit code, and that the output has these lines in order. `...` in one stands for any text, and the
    /// amount of white space means nothing. Gives standard output followed by standard error.
    #[track_caller]
    pub fn expect(&self, arguments: &str, code: i32, lines: &[&str]) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wavelift"));
        let output = command.current_dir(self.0.path()).args(arguments.split_whitespace()).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "wavelift {arguments}\n{text}");
        let mut rest = text.lines();
        for expected in lines {
            assert!(rest.any(|line| fits(expected, line)), "wavelift {arguments}\nlacks: {expected}\n{text}");
        }
        text
    }
}

fn fits(pattern: &str, line: &str) -> bool {
    let [pattern, line] =
        [pattern, line].map(|text| format!("^{}$", text.split_whitespace().collect::<Vec<_>>().join(" ")));
    let mut parts = pattern.split("...").map(str::trim);
    parts.try_fold(line.as_str(), |rest, part| Some(rest.split_once(part)?.1)).is_some()
}
