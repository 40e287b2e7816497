//! A reader for LLVM IR text.
