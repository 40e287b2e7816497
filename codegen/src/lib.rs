//! An embeddable compiler back end for AMD GPUs.
