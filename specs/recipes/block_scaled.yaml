description: >-
  Both sides get the same quantised operands, so the quantisation error cancels, and only the kernel's own rounding
  is left. The scales differ widely, so that a wrong one shows, and the last block is partial.
vars: {m: 24, n: 40, k: 300, block: 128}
checks:
  - name: block-scaled-float8
    requires: [torch]
    inputs:
      a: {random: normal, std: 64, shape: [m, k], dtype: float8_e4m3fn}
      b: {random: normal, std: 64, shape: [k, n], dtype: float8_e4m3fn}
      a_scales: {random: uniform, low: 0.002, high: 0.02, shape: [m, "cdiv(k, block)"]}
      b_scales: {random: uniform, low: 0.002, high: 0.02, shape: ["cdiv(k, block)", n]}
    actual: {python: "block_scaled.py:product", args: [a, a_scales, b, b_scales, block], dtype: bfloat16}
    expected:
      numpy: "(a * a_scales.repeat(block, 1)[:, :k]) @ (b * b_scales.repeat(block, 0)[:k])"
      upcast: float64
    tolerance: rounding
