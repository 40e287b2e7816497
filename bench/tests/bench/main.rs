//! Checks what the benchmarks rest on.

mod cycles;
mod kernels;
