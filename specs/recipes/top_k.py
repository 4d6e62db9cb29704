import numpy as np


def top_k(scores, k):
    """The indices of each row's k largest scores, in no order. Of equal scores, it may take any."""
    return np.argpartition(scores, -k)[:, -k:]
