description: >-
  An autotuned Triton product over odd shapes, layouts and dtypes.
  The limits are those of `verifier calibrate`, with more `atol` for a GPU's order of sums.
tolerances:
  float32: {atol: 2e-5, rtol: 2e-6}
  float16: {atol: 2e-5, rtol: 1e-3}

checks:
  - name: matmul
    requires: [torch, triton]
    matrix:
      size: [{m: 1, n: 7, k: 5}, {m: 33, n: 65, k: 47}, {m: 64, n: 32, k: 96}]
      order: [contiguous, transposed, strided]
      dt: [float32, float16]
    axes: [m, n]
    inputs:
      a: {random: normal, shape: [m, k], dtype: dt, layout: "${{ order }}"}
      b: {random: normal, shape: [k, n], dtype: dt}
    actual:
      triton: matmul.py:matmul
      grid: ["cdiv(m, meta['TILE'])", "cdiv(n, meta['TILE'])"]
      outputs: {c: {shape: [m, n], dtype: dt}}
      args: [c, a, b, m, n, k, a.stride(0), a.stride(1), b.stride(0), b.stride(1)]
    expected: {torch: a @ b, upcast: float64}
    tolerance: ${{ dt }}
