//! File tests: each file under `tests/files/` holds cases of flags, input and exact output. To accept new outputs:
//!
//! ```text
//! BLESS=1 cargo test -p wavelift --test files
//! ```
//!
//! A case starts with `; run: FLAGS`, and ends with `; gives:` and its output as comments. One with no input takes the
//! previous case's. Lines in errors count from the start of the input.

use std::path::{Path, PathBuf};
use std::{env, fs};

use wavelift::ir::text;
use wavelift::{Compiler, Emit, OptLevel, Options, Rules, Stage};

const RUN: &str = "; run:";
const GIVES: &str = "; gives:\n";

#[test]
fn files_give_what_they_say() {
    let mut stale = Vec::new();
    for path in files() {
        let old = fs::read_to_string(&path).unwrap();
        let mut new = old.split(RUN).next().unwrap().to_string();
        for case in cases(&old) {
            let output: String =
                case.output().lines().map(|line| format!(";   {line}").trim_end().to_string() + "\n").collect();
            new += &format!("{RUN}{}\n{}{GIVES}{output}\n", case.flags, case.own_input);
        }
        let new = new.trim_end().to_string() + "\n";
        if new != old && env::var_os("BLESS").is_some() {
            fs::write(&path, new).unwrap();
        } else if new != old {
            let line = old.lines().zip(new.lines()).take_while(|(old, new)| old == new).count();
            let [old, new] = [&old, &new].map(|text| text.lines().nth(line).unwrap_or("(nothing)"));
            stale.push(format!("{}:{}\n  file: {old}\n  now:  {new}", path.display(), line + 1));
        }
    }
    assert!(stale.is_empty(), "outputs differ; BLESS=1 accepts them\n{}", stale.join("\n"));
}

#[test]
fn text_holds_everything_after_every_stage() {
    for_each_case(|name, case| {
        let (options, emit) = case.options();
        let compiler = |stop_after| Compiler::new(Options { stop_after, ..options.clone() });
        for (stage, _) in Stage::ALL.into_iter().filter(|(stage, _)| *stage <= options.stop_after) {
            let Ok(stopped) = compiler(stage).compile(case.input, Emit::Ir) else { break };
            let printed = String::from_utf8(stopped.bytes).unwrap();
            assert_eq!(
                text::parse(&printed).map(|module| text::print(&module)),
                Ok(printed.clone()),
                "{name}, {stage}"
            );
            let from_text = compiler(options.stop_after).compile(&printed, emit);
            let from_memory = compiler(options.stop_after).compile_module(stopped.module, emit);
            assert_eq!(
                show(from_text.map_err(|error| error.message)),
                show(from_memory.map_err(|error| error.message)),
                "{name}, {stage}"
            );
        }
    });
}

#[test]
fn saving_a_file_another_way_changes_nothing() {
    for_each_case(|name, case| {
        let windows = format!("\u{feff}{}", case.input.replace('\n', "\r\n"));
        let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for input in [&windows, &*wavelift::decode(&wide).unwrap()] {
            assert_eq!(Case { input, ..case }.output(), case.output(), "{name}");
        }
    });
}

/// Cuts each input short at every word, and leaves out each word. A warm compiler reads them all.
#[test]
fn damaged_input_is_refused_in_place_or_read_into_sound_ir() {
    let mut compiler = Compiler::new(Options::new("gfx942".parse().unwrap()));
    for_each_case(|name, Case { own_input: input, .. }| {
        let gaps: Vec<_> = input.match_indices([' ', '\n', ',', '(']).map(|(index, _)| index).collect();
        for word in gaps.windows(2) {
            for damaged in [input[..word[0]].to_string(), [&input[..word[0]], &input[word[1]..]].concat()] {
                match compiler.read(&damaged) {
                    Ok(module) => module
                        .functions
                        .iter()
                        .for_each(|f| assert_eq!(wavelift::ir::verify(f, &module.globals), Ok(()), "{damaged}")),
                    Err(error) => assert!(error.place.is_some(), "{name}: {error}"),
                }
            }
        }
    });
}

#[derive(Clone, Copy)]
struct Case<'a> {
    flags: &'a str,
    own_input: &'a str,
    input: &'a str,
}

impl Case<'_> {
    fn options(&self) -> (Options, Emit) {
        let (mut options, mut emit) =
            (Options { verify: true, ..Options::new("gfx942".parse().unwrap()) }, Emit::Assembly);
        let mut words = self.flags.split_whitespace();
        while let Some(flag) = words.next() {
            let mut value = || words.next().expect("the flag has a value");
            match flag {
                "-O0" => options.level = OptLevel::O0,
                "-O2" => options.level = OptLevel::O2,
                "--mcpu" => options.target = value().parse().unwrap(),
                "--mattr" => options.target = options.target.with_features(value()).unwrap(),
                "--fp-contract" => options.contract_everywhere = value() == "fast",
                "--max-vgprs" => options.max_vgprs = Some(value().parse().unwrap()),
                "--max-sgprs" => options.max_sgprs = Some(value().parse().unwrap()),
                "--rules" => options.rules = Some(rules(value())),
                "--stop-after" => (options.stop_after, emit) = (value().parse().unwrap(), Emit::Ir),
                _ => panic!("file tests have no flag {flag}"),
            }
        }
        (options, emit)
    }

    fn output(&self) -> String {
        let (options, emit) = self.options();
        show(Compiler::new(options).compile(self.input, emit))
    }
}

/// The rules in a file, whose path starts at the root of the repository.
fn rules(path: &str) -> Rules {
    let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).unwrap();
    Rules::load([(path, text.as_str())]).unwrap()
}

fn show(result: Result<wavelift::Compiled, impl ToString>) -> String {
    result.map_or_else(
        |error| format!("error: {}", error.to_string()),
        |compiled| String::from_utf8(compiled.bytes).unwrap(),
    )
}

fn cases(file: &str) -> impl Iterator<Item = Case<'_>> {
    file.split(RUN).skip(1).scan("", |input, case| {
        let (flags, rest) = case.split_once('\n').expect("the flags end their line");
        let own_input = rest.split(GIVES).next().unwrap();
        if !own_input.trim().is_empty() {
            *input = own_input;
        }
        Some(Case { flags, own_input, input })
    })
}

fn for_each_case(mut check: impl FnMut(&str, Case)) {
    for path in files() {
        for (index, case) in cases(&fs::read_to_string(&path).unwrap()).enumerate() {
            check(&format!("{}, case {}", path.display(), index + 1), case);
        }
    }
}

fn files() -> Vec<PathBuf> {
    let list = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = list(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files")).flat_map(list).collect();
    files.sort();
    assert!(!files.is_empty());
    files
}
