//! The passes on machine IR: control flow, scheduling and allocation.
