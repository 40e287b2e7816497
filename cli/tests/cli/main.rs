//! Tests of the program, as a user runs it.

mod compile;
mod explain;
mod limits;
mod loaded;
mod rocm;
mod rules;
mod run;
mod session;
mod tutorial;
