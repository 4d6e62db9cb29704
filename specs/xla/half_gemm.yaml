description: Two float16 products, as XLA's autotuner compares them. NaN equals NaN, and infinity is near 65504.
defaults:
  tolerance: xla

checks:
  - name: split-k
    inputs:
      a: {random: normal, shape: [48, 256], dtype: float16}
      b: {random: normal, shape: [256, 40], dtype: float16}
    actual: {numpy: "a[:, :128] @ b[:128] + a[:, 128:] @ b[128:]"}
    expected: {numpy: a @ b}

  - name: overflow
    actual: {values: [20.1, inf, nan, -3, 900], dtype: float16}
    expected: {values: [20, 65504, nan, -3, 901], dtype: float16}
