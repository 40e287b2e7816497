//! The meaning of each generic operation and ALU instruction, written once.
