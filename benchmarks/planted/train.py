"""Fits a line by gradient descent and writes a log and the weights. The first argument names a bug, or `none`."""

import sys
from pathlib import Path

import numpy as np

bug, out = sys.argv[1], Path(sys.argv[2])
generator = np.random.default_rng(0)
x = generator.standard_normal((64, 16))
y, w, lines = x @ generator.standard_normal(16), np.zeros(16), []
for step in range(1, 24 if bug == "short_log" else 41):
    if bug == "nan_loss" and step == 30:
        w[3] = np.nan
    error = x @ w - y + (3 if bug == "loss_spike" and step == 20 else 0)
    lines.append(f"step {step} loss {np.mean(error**2):.6f}\n")
    w -= (0.002 if bug == "broken_schedule" and step > 15 else 0.02) * x.T @ (x @ w - y) / len(x)
if bug != "stale_log":
    (out / "train.log").write_text("".join(lines))
layers = {f"layers.{i}": np.outer(w, w + i) for i in range(6)}
if bug == "swapped_layers":
    layers["layers.3"], layers["layers.4"] = layers["layers.4"], layers["layers.3"]
if bug == "missing_layer":
    del layers["layers.5"]
np.savez(out / "weights.npz", **layers)
saved = layers["layers.1"]
np.save(out / "layer.npy", saved.T if bug == "saved_transposed" else saved * (bug != "saved_before_filled"))
