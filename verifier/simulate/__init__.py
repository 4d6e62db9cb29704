"""CUDA's runtime, driver and cuBLAS, served by the simulator: for whole programs, frameworks and specs."""
