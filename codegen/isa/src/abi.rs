//! What the loader and a kernel agree on.

/// The numbered SGPRs that a wave can have.
pub const MAX_SGPRS: u16 = 102;
