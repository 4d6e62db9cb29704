import triton
import triton.language as tl


@triton.jit
def layer_norm(y, mean, rstd, x, w, b, row_stride, col_stride, cols, BLOCK: tl.constexpr):
    row, i = tl.program_id(0), tl.arange(0, BLOCK)
    inside = i < cols
    values = tl.load(x + row * row_stride + i * col_stride, mask=inside, other=0.0)
    m = tl.sum(values) / cols
    centred = tl.where(inside, values - m, 0.0)
    r = 1 / tl.sqrt(tl.sum(centred * centred) / cols + 1e-5)
    tl.store(y + row * cols + i, centred * r * tl.load(w + i, mask=inside) + tl.load(b + i, mask=inside), mask=inside)
    tl.store(mean + row, m)
    tl.store(rstd + row, r)
