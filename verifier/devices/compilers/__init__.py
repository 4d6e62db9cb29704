"""Building C, C++ and CUDA sources, and reading the signatures of what was built. None of it needs a GPU."""
