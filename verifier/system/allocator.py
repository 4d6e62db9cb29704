"""A hint to the C library's allocator, for loops that make and drop large arrays."""

import numpy as np


def keep_freed_blocks() -> None:
    """Once it has seen a block this large freed, glibc keeps smaller ones for reuse.

    Otherwise each round's temporaries are mapped and faulted in afresh, which can double the time.
    """
    np.empty(24 << 20, np.uint8)
