//! The e-graphs that simplify, legalize and select by rule.
