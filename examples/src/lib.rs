//! Small programs that use wavelift.
