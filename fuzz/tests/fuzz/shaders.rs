//! Runs shaders on the emulator. The ignored twin of a test runs what LLVM makes of the same text.

mod conventions;
mod lanes;
mod textures;

use std::path::Path;

use wavelift::emulator::{ShaderArg, ShaderLaunch, ShaderObject, ShaderOutcome};
use wavelift::{Compiler, Emit, OptLevel, Options, Target};

const MESA: &str = "amdgcn-mesa-mesa3d";
const BARE: &str = "amdgcn--";

/// A compiler, and what it compiles for.
#[derive(Clone, Copy, Debug)]
struct Build {
    processor: &'static str,
    lanes: u32,
    triple: &'static str,
    /// LLVM compiles if there is none.
    level: Option<OptLevel>,
    max_vgprs: Option<u16>,
}

const OURS: [Build; 6] = [
    Build::ours("gfx900", 64, MESA, OptLevel::O1),
    Build::ours("gfx1100", 32, MESA, OptLevel::O1),
    Build::ours("gfx1200", 64, BARE, OptLevel::O2),
    Build::ours("gfx900", 64, BARE, OptLevel::O0),
    Build::ours("gfx1101", 64, BARE, OptLevel::O0),
    Build::ours("gfx1201", 32, MESA, OptLevel::O1),
];

impl Build {
    const fn ours(processor: &'static str, lanes: u32, triple: &'static str, level: OptLevel) -> Self {
        Self { processor, lanes, triple, level: Some(level), max_vgprs: None }
    }

    fn by_llvm(self) -> Self {
        Self { level: None, ..self }
    }

    fn options(self) -> Options {
        let target = Target::parse(self.processor).unwrap().with_features(&format!("+wavefrontsize{}", self.lanes));
        Options {
            level: self.level.unwrap_or(OptLevel::O1),
            max_vgprs: self.max_vgprs,
            verify: true,
            ..Options::new(target.unwrap())
        }
    }

    fn module(self, text: &str) -> String {
        format!("target triple = \"{}\"\n{text}", self.triple)
    }

    fn compile(self, text: &str) -> Result<Vec<u8>, String> {
        if self.level.is_some() {
            let output = Compiler::new(self.options()).compile(&self.module(text), Emit::Object);
            return output.map(|output| output.bytes).map_err(|error| error.to_string());
        }
        let name = std::thread::current().name().unwrap().replace("::", "-");
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        std::fs::create_dir_all(&directory).unwrap();
        std::fs::write(directory.join("shader.ll"), self.module(text)).unwrap();
        let flags = format!("-mcpu={} -mattr=+wavefrontsize{}", self.processor, self.lanes);
        crate::calls::tool(&directory, &format!("llc-22 {flags} -filetype=obj shader.ll"));
        Ok(std::fs::read(directory.join("shader.o")).unwrap())
    }

    #[track_caller]
    fn load(self, text: &str) -> ShaderObject {
        ShaderObject::load(&self.compile(text).unwrap_or_else(|error| panic!("{self:?}: {error}\n{text}"))).unwrap()
    }

    /// Runs `@main`.
    #[track_caller]
    fn run(self, text: &str, launch: &ShaderLaunch) -> ShaderOutcome {
        let outcome = self.load(text).run(&ShaderLaunch { wave_size: Some(self.lanes), ..launch.clone() });
        outcome.unwrap_or_else(|error| panic!("{self:?}: {error}\n{text}"))
    }

    /// Those of `lanes` that a wave has.
    fn within(self, lanes: u64) -> u64 {
        lanes & u64::MAX >> (64 - self.lanes)
    }

    /// A row of a result, which has 0 outside `lanes`.
    fn row(self, lanes: u64, value: impl Fn(u32) -> u32) -> Vec<u32> {
        (0..self.lanes).map(|lane| if has(lanes, lane) { value(lane) } else { 0 }).collect()
    }
}

fn has(lanes: u64, lane: u32) -> bool {
    lanes >> lane & 1 != 0
}

fn lanes_where(holds: impl Fn(u32) -> bool) -> u64 {
    (0..64).map(|lane| u64::from(holds(lane)) << lane).sum()
}

/// A row of an input.
fn row(value: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..64).map(value).collect()
}

/// Makes a test of each function of a [`Build`], and its twin.
macro_rules! for_each_build {
    ($($check:ident),*) => {
        mod ours {
            $(#[test]
            fn $check() {
                crate::shaders::OURS.into_iter().for_each(super::$check);
            })*
        }

        mod llvm {
            $(#[test]
            #[ignore = "needs llc-22"]
            fn $check() {
                crate::shaders::OURS.into_iter().for_each(|build| super::$check(build.by_llvm()));
            })*
        }
    };
}
use for_each_build;

#[test]
fn a_shader_relies_on_nothing_that_its_settings_cannot_ask_for() {
    let text = "define amdgpu_cs void @main(ptr addrspace(1) inreg %data, i32 inreg %count) {
          %array = alloca i32, i32 %count, addrspace(5)
          %last = getelementptr i32, ptr addrspace(5) %array, i32 99
          %x = load volatile i32, ptr addrspace(1) %data
          store volatile i32 %x, ptr addrspace(5) %last
          %y = load volatile i32, ptr addrspace(5) %last
          %next = getelementptr i32, ptr addrspace(1) %data, i32 1
          store i32 %y, ptr addrspace(1) %next
          ret void
        }";
    let build = Build::ours("gfx942", 64, MESA, OptLevel::O1);
    let options = Options { prefer_agpr: wavelift::PreferAgpr::Always, ..build.options() };
    let object = Compiler::new(options).compile(&build.module(text), Emit::Object).unwrap().bytes;
    let launch = ShaderLaunch {
        scalars: vec![ShaderArg::Buffer(vec![7, 0]), ShaderArg::Dword(100)],
        ..ShaderLaunch::new("main")
    };
    assert_eq!(ShaderObject::load(&object).unwrap().run(&launch).unwrap().buffers[0], Some(vec![7, 7]));
}
