//! Anchors the one semantics outside itself: in values worked out from the documents, the host's floats, LLVM and z3.

mod cases;
mod generic;
mod kernels;
mod llvm;
mod machine;
mod routine;
mod solver;
