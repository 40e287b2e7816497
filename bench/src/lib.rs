//! The benchmark's kernels: modules as clang, Triton and tinygrad wrote them for gfx942, each with a launch.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// The processor that the kernels were made for.
pub const PROCESSOR: &str = "gfx942";

/// A folder of `bench/kernels`.
pub struct Kernel {
    /// Its front end and its name, as in `clang-saxpy`.
    pub name: String,
    /// Its LLVM IR.
    pub text: String,
    /// Its launch file, which names its inputs and its right results.
    pub launch: PathBuf,
}

impl Kernel {
    /// Every kernel, by name.
    pub fn all() -> io::Result<Vec<Self>> {
        let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels"))?;
        let read = |folder: fs::DirEntry| {
            let (name, path) = (folder.file_name().to_string_lossy().into(), folder.path());
            Ok(Self { name, text: fs::read_to_string(path.join("kernel.ll"))?, launch: path.join("launch.json") })
        };
        let mut kernels = folders.map(|folder| read(folder?)).collect::<io::Result<Vec<_>>>()?;
        kernels.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(kernels)
    }

    /// Whether its front end leaves LLVM's optimiser to be run on it, as tinygrad does.
    pub fn is_unoptimised(&self) -> bool {
        self.name.starts_with("tinygrad")
    }
}

/// The mean by which ratios are summed up.
pub fn geometric_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}
