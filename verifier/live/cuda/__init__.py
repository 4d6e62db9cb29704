"""CUDA sources: building kernels, reading their signatures, packing arguments and launching."""
