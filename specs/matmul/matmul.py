import triton
import triton.language as tl


@triton.autotune([triton.Config({"TILE": 32}), triton.Config({"TILE": 16})], key=["m", "n", "k"])
@triton.jit
def matmul(c, a, b, m, n, k, a_row, a_col, b_row, b_col, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    cols = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE):
        inner = start + tl.arange(0, TILE)
        left = tl.load(a + rows * a_row + inner[None, :] * a_col, mask=(rows < m) & (inner[None, :] < k), other=0.0)
        right = tl.load(b + inner[:, None] * b_row + cols * b_col, mask=(inner[:, None] < k) & (cols < n), other=0.0)
        total += tl.dot(left, right, input_precision="ieee")
    tl.store(c + rows * n + cols, total.to(c.dtype.element_ty), mask=(rows < m) & (cols < n))
