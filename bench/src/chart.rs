//! The README's chart, as SVG: for each kernel, compile speed and modelled cycles beside LLVM -O3.

use std::error::Error;
use std::fs;
use std::process::Command;

use wavelift::emulator::{CodeObject, LaunchFile};
use wavelift_bench::{Kernel, PROCESSOR, geometric_mean};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const WIDTH: usize = 860;
const ROW_HEIGHT: usize = 15;
const TOP: usize = 50;
const BAR_WIDTH: f64 = 260.0;

/// One kernel.
pub struct Row {
    name: String,
    /// LLVM's compile time over wavelift's, and wavelift's cycles over LLVM's.
    ratios: [f64; 2],
}

/// One column of bars.
struct Panel {
    heading: &'static str,
    left: f64,
    colour: &'static str,
    label: fn(f64) -> String,
}

const PANELS: [Panel; 2] = [
    Panel {
        heading: "times as fast to compile as LLVM 22 -O3",
        left: 200.0,
        colour: "#2a7ab9",
        label: |ratio| format!("{ratio:.0}x"),
    },
    Panel {
        heading: "modelled cycles over LLVM's (less is better)",
        left: 530.0,
        colour: "#d9822b",
        label: |ratio| format!("{ratio:.2}"),
    },
];

impl Row {
    /// Runs wavelift's code object and LLVM's relocatable object on the emulator, and checks the results of both.
    pub fn measure(kernel: &Kernel, speed: f64, ours: &[u8], theirs: &[u8]) -> Result<Self> {
        let LaunchFile { launch, expectations } = LaunchFile::read(&kernel.launch)?;
        let cycles = |code: &[u8]| -> Result<f64> {
            let outcome = CodeObject::load(code)?.run(&launch)?;
            expectations.iter().try_for_each(|expectation| expectation.check(&outcome))?;
            Ok(outcome.stats.cycles as f64)
        };
        Ok(Self { name: kernel.name.clone(), ratios: [speed, cycles(ours)? / cycles(&link(theirs)?)?] })
    }
}

fn link(object: &[u8]) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("in.o"), object)?;
    let mut linker = Command::new("ld.lld-22");
    let status = linker.args(["-shared", "in.o", "-o", "out"]).current_dir(&folder).status();
    if !status.is_ok_and(|status| status.success()) {
        return Err("the chart needs `ld.lld-22` to link LLVM's code".into());
    }
    Ok(fs::read(folder.path().join("out"))?)
}

/// The picture, with the geometric means in a last row.
pub fn draw(mut rows: Vec<Row>) -> String {
    let ratios = [0, 1].map(|panel| geometric_mean(rows.iter().map(|row| row.ratios[panel])));
    rows.push(Row { name: "geometric mean".into(), ratios });
    let (bottom, y) = (TOP + ROW_HEIGHT * rows.len(), |row: usize| TOP + ROW_HEIGHT * row);
    let mut lines = vec![
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {}" font-family="sans-serif" font-size="11" fill="#222">"##,
            bottom + 10
        ),
        r##"<rect width="100%" height="100%" fill="#fff"/>"##.into(),
        format!(
            r#"<text x="10" y="18" font-size="13">wavelift -O1 for {PROCESSOR}, in-process. Cycles are the emulator's, not a GPU's.</text>"#
        ),
    ];
    let weight = |row: usize| if row + 1 == rows.len() { "bold" } else { "normal" };
    for (index, row) in rows.iter().enumerate() {
        let (y, weight, name) = (y(index) + 10, weight(index), row.name.replace('&', "&amp;").replace('<', "&lt;"));
        lines.push(format!(r#"<text x="192" y="{y}" text-anchor="end" font-weight="{weight}">{name}</text>"#));
    }
    for (column, Panel { heading, left, colour, label }) in PANELS.iter().enumerate() {
        let scale = BAR_WIDTH / rows.iter().map(|row| row.ratios[column]).fold(1.0, f64::max);
        lines.push(format!(r#"<text x="{left}" y="{}" font-weight="bold">{heading}</text>"#, TOP - 8));
        for (index, ratio) in rows.iter().map(|row| row.ratios[column]).enumerate() {
            let (y, width, weight) = (y(index), scale * ratio, weight(index));
            lines.push(format!(r#"<rect x="{left}" y="{y}" width="{width:.1}" height="12" fill="{colour}"/>"#));
            let (x, y) = (left + scale * ratio.max(1.0) + 4.0, y + 10);
            lines.push(format!(r#"<text x="{x:.1}" y="{y}" font-weight="{weight}">{}</text>"#, label(ratio)));
        }
        // LLVM's own figure.
        lines.push(format!(r##"<path d="M{:.1} {}V{bottom}" stroke="#222"/>"##, left + scale, TOP - 3));
    }
    lines.join("\n") + "\n</svg>\n"
}
