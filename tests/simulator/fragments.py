"""Matrices as the lanes of a warp hold them, by the PTX manual's formulas, and kernels that load those into registers."""

import numpy as np

LANE = np.arange(32)[:, None]
GROUP, THREAD = LANE // 4, LANE % 4


def places_of_a(rows, depth, per_register):
    i = np.arange(rows * depth // 32)
    register, tiles = i // per_register, rows // 8
    return GROUP + 8 * (register % tiles), (THREAD + 4 * (register // tiles)) * per_register + i % per_register


def places_of_b(depth, per_register):
    return places_of_a(8, depth, per_register)[::-1]


def places_of_c(rows, columns):
    return places_of_a(rows, columns, 2)


def per_register(matrix):
    return max(4 // matrix.itemsize, 1)


def sparse(seed, stored):
    """The whole of an A of 16 rows, where it has elements, and its metadata, with the selector 0."""
    random, wide = np.random.default_rng(seed), stored.itemsize > 1
    chunk = 2 if stored.itemsize == 4 else 4
    present, metadata = np.zeros((16, 2 * stored.shape[1]), bool), np.zeros((8, 4), np.uint32)
    for row, number in np.ndindex(16, present.shape[1] // chunk):
        chosen = np.sort(random.choice(chunk, chunk // 2, replace=False))
        present[row, number * chunk + chosen] = True
        code = int(chosen[0] | chosen[1] << 2) if chunk == 4 else (0b0100, 0b1110)[chosen[0]]
        thread, nibble = (number // 4, row // 8 * 4 + number % 4) if wide else (row // 8 + number // 8 * 2, number % 8)
        metadata[row % 8, thread] |= code << 4 * nibble
    whole = np.zeros(present.shape, stored.dtype)
    whole[present] = stored.ravel()
    return whole, metadata.reshape(32, 1)


class Registers:
    """Each array has a row for each thread, which `loads` puts in registers."""

    def __init__(self, **arrays):
        self.arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}

    def _each(self, name):
        size = max(self.arrays[name].itemsize, 4)
        return [(f"{name}_{i}", 8 * size, size * i) for i in range(self.arrays[name][0].nbytes // size)]

    def __getitem__(self, name):
        return "{" + ", ".join(register for register, _, _ in self._each(name)) + "}"

    @property
    def loads(self):
        return "".join(
            f"mad.wide.u32 {name}, t, {array[0].nbytes}, {name};"
            + "".join(f".reg .b{bits} {each}; ld.b{bits} {each}, [{name}+{at}];" for each, bits, at in self._each(name))
            for name, array in self.arrays.items()
        )

    def stores(self, name):
        return "".join(f"st.b{bits} [{name}+{at}], {each};" for each, bits, at in self._each(name))
