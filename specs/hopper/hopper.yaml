description: >-
  A matrix product for the H100, with TMA and wgmma, and the same kernel refilling a stage while a product still reads it.
  Remove `must_fail` to see the finding, which names both lines.
defaults:
  device: simulator
  gpu: h100
  axes: [m, n]
  inputs:
    a: {random: normal, shape: [100, 200], dtype: float16}
    b: {random: normal, shape: [40, 200], dtype: float16}
  expected: {numpy: a @ b.T, upcast: float64}
  tolerance: {atol: 1e-4}

checks:
  - name: product
    actual: &product
      cuda: product.cu
      function: multiply
      flags: -arch=sm_90a
      outputs: {c: {shape: [100, 40], dtype: float32}}
      args: [c, a, b, 100, 40, 200, 0, stream]

  - name: product-that-refills-too-early
    actual: {<<: *product, args: [c, a, b, 100, 40, 200, 1, stream]}
    must_fail: race
