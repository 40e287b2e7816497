//! The passes on machine IR: control flow, scheduling and allocation.

mod linearize;
mod schedule;

pub use linearize::Linearizer;
pub use schedule::Scheduler;
