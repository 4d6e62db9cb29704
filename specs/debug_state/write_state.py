"""Writes a debug state in llm.c's layout: a header of 256 int32, the tokens, the targets, the logits and the loss."""

import sys

import numpy as np

B, T, V = 2, 8, 50
generator = np.random.default_rng(0)
header = np.zeros(256, np.int32)
header[:4] = 20240327, 2, B, T
x, y = generator.integers(V, size=(2, B, T), dtype=np.int32)
logits = generator.standard_normal((B, T, V), np.float32)
probabilities = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
loss = -np.log(np.take_along_axis(probabilities, y[..., None], -1)).mean()
with open(sys.argv[1], "wb") as file:
    for array in (header, x, y, logits, loss):
        file.write(array.tobytes())
