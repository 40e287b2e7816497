//! The passes on machine IR: control flow, scheduling and allocation.

mod allocate;
mod linearize;
mod schedule;

pub use allocate::{AllocateOptions, Allocator};
pub use linearize::Linearizer;
pub use schedule::Scheduler;
