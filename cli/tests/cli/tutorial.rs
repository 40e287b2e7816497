//! Runs `docs/tutorial.md`. A `console` block holds commands and lines of their output. Any other block is a file, named
//! by the comment on its first line.

use crate::session::Session;

const TUTORIAL: &str = include_str!("../../../docs/tutorial.md");

#[test]
fn the_commands_do_what_the_page_says() {
    follow(|command| !command.starts_with("rules prove"));
}

#[test]
#[ignore = "needs z3"]
fn the_proof_goes_as_the_page_says() {
    follow(|command| command.starts_with("rules prove"));
}

fn follow(wanted: fn(&str) -> bool) {
    let (session, mut commands) = (Session::new(&[]), 0);
    for block in TUTORIAL.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        if language.trim() != "console" {
            session.write(text.lines().next().unwrap().trim_start_matches("; "), text);
            continue;
        }
        for entry in text.split("$ wavelift ").skip(1).filter(|entry| wanted(entry)) {
            let lines: Vec<_> = entry.lines().collect();
            let (command, code) = lines[0].split_once("# exits with ").unwrap_or((lines[0], "0"));
            session.expect(command, code.parse().unwrap(), &lines[1..]);
            commands += 1;
        }
    }
    assert!(commands > 0);
}
