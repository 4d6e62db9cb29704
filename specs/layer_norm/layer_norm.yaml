description: One layer norm with three outputs, in C, CUDA and Triton, against one reference.
vars: {order: contiguous}
defaults:
  matrix: {rows: [3, 16], cols: [33, 768]}
  axes: [row, col]
  inputs:
    x: {random: normal, mean: 1, shape: [rows, cols], layout: "${{ order }}"}
    w: {random: uniform, low: 0.5, high: 1.5, shape: [cols]}
    b: {random: normal, shape: [cols]}
  expected:
    numpy:
      y: (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * w + b
      mean: x.mean(-1)
      rstd: 1 / np.sqrt(x.var(-1) + 1e-5)
    upcast: float64

checks:
  - name: c
    actual:
      c: layer_norm.c
      function: layer_norm
      outputs: &outputs
        y: {like: x}
        mean: {shape: [rows], dtype: float32}
        rstd: {shape: [rows], dtype: float32}
      args: [y, mean, rstd, x, w, b, rows, cols]

  - name: cuda
    actual:
      cuda: layer_norm.cu
      kernel: layer_norm<float>
      grid: rows
      block: 32
      outputs: *outputs
      args: [y, mean, rstd, x, w, b, cols]

  - name: triton
    requires: [torch, triton]
    matrix: {rows: [5], cols: [33, 768], order: [contiguous, transposed, strided, unaligned]}
    actual:
      triton: layer_norm.py:layer_norm
      grid: rows
      outputs: *outputs
      args: [y, mean, rstd, x, w, b, x.stride(0), x.stride(1), cols]
      kwargs: {BLOCK: 1024}
