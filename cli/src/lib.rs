//! The wavelift program.
