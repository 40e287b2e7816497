//! Checks the rule files named on the command line, and prints the Rust that they become.

use std::{env, fs, io, process::ExitCode};

use wavelift_isle::{Program, Sources, lint, rust};

fn main() -> io::Result<ExitCode> {
    let files = env::args().skip(1).map(|path| Ok((fs::read_to_string(&path)?, path)));
    let files = files.collect::<io::Result<Vec<_>>>()?;
    let sources = Sources::new(files.iter().map(|(text, path)| (path.as_str(), text.as_str())));
    match Program::new(&sources) {
        Ok(program) => {
            lint::check(&program).iter().for_each(|finding| eprintln!("{}\n", finding.render(&program, &sources)));
            print!("{}", rust::generate(&program, &sources));
        }
        Err(error) => {
            eprintln!("{}", sources.render(&error));
            return Ok(ExitCode::FAILURE);
        }
    }
    Ok(ExitCode::SUCCESS)
}
