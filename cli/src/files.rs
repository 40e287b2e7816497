//! Reading inputs, writing outputs whole or not at all, and naming the file in an error. `-` is a standard stream.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

/// Whether `path` stands for standard input or output.
pub fn is_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Gives each file one name, whichever way it is reached.
#[derive(Default)]
pub struct Names {
    /// The directory last asked for, and its real path. The files of a batch mostly share one.
    directory: Option<(PathBuf, PathBuf)>,
    /// Whether any of the files so far exists. Until one does, none can be an input.
    pub has_found_any: bool,
}

impl Names {
    /// The real path of a file, which need not exist.
    pub fn resolve(&mut self, path: &Path) -> OsString {
        let real = |path: &Path| {
            let path = Path::new(".").join(path);
            fs::canonicalize(&path).or_else(|_| std::path::absolute(&path)).unwrap_or(path)
        };
        let found = fs::symlink_metadata(path).ok();
        self.has_found_any |= found.is_some();
        let is_symlink = found.is_some_and(|found| found.is_symlink());
        let (Some(directory), Some(name), false) = (path.parent(), path.file_name(), is_symlink) else {
            return real(path).into();
        };
        self.directory.take_if(|known| known.0.as_os_str() != directory.as_os_str());
        self.directory.get_or_insert_with(|| (directory.into(), real(directory))).1.join(name).into()
    }
}

/// The bytes of an input.
pub fn read(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read = if is_stream(path) { io::stdin().read_to_end(&mut bytes).map(|_| bytes) } else { fs::read(path) };
    read.map_err(|error| format!("{}: cannot read it: {error}", input_name(path)))
}

/// The text of an input.
pub fn read_text(path: &Path) -> Result<String, String> {
    wavelift::decode(&read(path)?).map(String::from).map_err(|error| refusal(path, &error))
}

/// Writes to standard output.
pub fn print(text: &str) -> Result<(), String> {
    write("-".as_ref(), text.as_bytes())
}

/// `file:line:column: cause`.
pub fn refusal(path: &Path, error: &wavelift::Error) -> String {
    format!("{}:{}{error}", input_name(path), if error.place.is_some() { "" } else { " " })
}

fn input_name(path: &Path) -> String {
    if is_stream(path) { "<stdin>".into() } else { path.display().to_string() }
}

/// Makes a directory for outputs.
pub fn make_directory(path: &Path) -> Result<(), String> {
    fs::create_dir_all(path).map_err(|error| format!("{}: cannot make the directory: {error}", path.display()))
}

/// Writes an output. If that fails, the file is as it was before.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), String> {
    let result = if is_stream(path) { write_stream(bytes) } else { write_file(path, bytes) };
    result.map_err(|error| unwritable(path, &error))
}

/// Fails if an output has nowhere to go, so that a command with several can stop before it writes the first.
pub fn check_writable(path: &Path) -> Result<(), String> {
    let result = match fs::metadata(path) {
        _ if is_stream(path) => Ok(()),
        Ok(old) if old.is_dir() => Err(ErrorKind::IsADirectory.into()),
        Ok(old) if !old.is_file() => Ok(()),
        _ => tempfile::tempfile_in(path.with_file_name(".")).map(drop),
    };
    result.map_err(|error| unwritable(path, &error))
}

fn unwritable(path: &Path, error: &io::Error) -> String {
    format!("{}: cannot write it: {error}", path.display())
}

/// A reader that has seen enough, such as `head`, is no failure.
fn write_stream(bytes: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// A new file is written in place, which spares it a rename that can cost as much as compiling a small kernel.
fn write_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = match File::create_new(path) {
        Ok(mut file) => return file.write_all(bytes).inspect_err(|_| drop(fs::remove_file(path))),
        Err(error) => fs::symlink_metadata(path).map_err(|_| error)?,
    };
    if old.is_symlink() && path.is_file() {
        return write_file(&fs::canonicalize(path)?, bytes);
    }
    // A device or a pipe has nothing to lose, and must not be renamed over.
    if !old.is_file() {
        return fs::write(path, bytes);
    }
    let mut file =
        tempfile::Builder::new().permissions(old.permissions()).tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
