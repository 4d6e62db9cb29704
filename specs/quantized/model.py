"""The last layers of a language model, with weights that may be rounded to a few bits."""

import numpy as np


def quantized(weights, bits):
    """Symmetric, with one scale for each output channel."""
    if bits is None:
        return weights
    scale = np.abs(weights).max(axis=0) / (2 ** (bits - 1) - 1)
    return np.round(weights / scale) * scale


def logits(hidden, up, down, head, bits=None):
    up, down, head = (quantized(weights, bits) / len(weights) ** 0.5 for weights in (up, down, head))
    hidden = hidden + np.maximum(hidden @ up, 0) @ down
    return 3 * (hidden / hidden.std(axis=-1, keepdims=True)) @ head
