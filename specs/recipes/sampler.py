import numpy as np


def sample(logits, temperature, count, seed):
    """Tokens drawn by the Gumbel-max trick."""
    noise = np.random.default_rng(seed).gumbel(size=(count, len(logits)))
    return (logits / temperature + noise).argmax(-1)
