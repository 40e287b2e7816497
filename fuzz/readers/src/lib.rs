//! What the targets for the two kinds of IR share. A refusal is no finding; a panic, a hang or a huge allocation is.

use wavelift::{Compiler, Emit, OptLevel, Options, Target};

const PROCESSORS: [&str; 7] = ["gfx900", "gfx90a", "gfx950", "gfx1100", "gfx1150", "gfx1200", "gfx1201"];

/// Compiles `text` for the processor and at the level that its first line mentions, so that mutation reaches those too.
pub fn compile(text: &str) {
    let first_line = text.lines().next().unwrap_or_default();
    let processor = PROCESSORS.into_iter().find(|name| first_line.contains(name)).unwrap_or("gfx942");
    let features = if first_line.contains("+wavefrontsize64") { "+wavefrontsize64" } else { "" };
    let target = Target::parse(processor).and_then(|target| target.with_features(features));
    let levels = [("-O0", OptLevel::O0), ("-O2", OptLevel::O2)];
    let level = levels.into_iter().find(|(flag, _)| first_line.contains(flag)).map_or(OptLevel::O1, |(_, level)| level);
    let mut compiler = Compiler::new(Options { level, verify: true, ..Options::new(target.expect("it exists")) });
    match compiler.compile(text, Emit::Object) {
        Ok(compiled) => [Emit::CodeObject, Emit::Assembly, Emit::Ir].into_iter().for_each(|emit| {
            let _ = compiler.emit(&compiled.module, emit);
        }),
        Err(error) => assert!(!error.message.starts_with("internal error"), "{}", error.message),
    }
}
