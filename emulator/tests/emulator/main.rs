//! Tests of the emulator, through its public interface.

mod assemble;
mod checks;
mod execution;
mod families;
mod interpret;
mod launch_file;
mod llvm;
mod loading;
