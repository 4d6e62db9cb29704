import numpy as np


def hilbert(size, options, folder):
    index = np.arange(size)
    return (1 / (index[:, None] + index + 1)).astype(options.get("dtype", "float64"))


def read_hex(path):
    return np.array([[float.fromhex(word) for word in line.split()] for line in path.read_text().splitlines()])
