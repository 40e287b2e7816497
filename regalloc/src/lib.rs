//! An SSA register allocator for SIMT machines, with register tuples and a symbolic checker.
