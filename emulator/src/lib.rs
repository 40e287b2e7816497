//! Runs AMDGPU code objects and wavelift IR without a GPU.
