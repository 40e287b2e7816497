//! The passes that ready generic IR for rewriting.
