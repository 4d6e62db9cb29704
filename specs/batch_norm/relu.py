"""Stands in for a fused ReLU: it writes its source, and its workspace as bits and as bytes."""

import sys
from pathlib import Path

import numpy as np

out = Path(sys.argv[1])
src = np.random.default_rng(0).standard_normal((2, 3, 5, 7), np.float32)
np.save(out / "src.npy", src)
kept = np.maximum(src, 0) != 0
np.packbits(kept, bitorder="little").tofile(out / "bits.bin")
kept.astype(np.uint8).tofile(out / "bytes.bin")
