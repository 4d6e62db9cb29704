"""A stand-in for the CUDA runtime, so that host code which launches kernels runs unchanged."""
