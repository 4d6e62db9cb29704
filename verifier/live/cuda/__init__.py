"""CUDA sources: binding their arguments, and checking that a call keeps to its stream."""
