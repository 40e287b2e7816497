//! Times wavelift beside LLVM.
