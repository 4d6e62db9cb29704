description: >-
  No fixed tolerance suits bfloat16. The tiled kernel and its gradients may be at most twice as far from
  float64 as the plain bfloat16 version is.
checks:
  - name: attention
    requires: [torch]
    device: auto
    matrix: {tokens: [17, 64]}
    axes: [batch, head, token, channel]
    inputs:
      q: &tensor {random: normal, shape: [2, 3, tokens, 32], dtype: bfloat16}
      k: *tensor
      v: *tensor
    gradients: [q, k, v]
    actual: {python: "attention.py:tiled", args: [q, k, v]}
    expected: {python: "attention.py:plain", args: [q, k, v], upcast: float64}
    baseline: {python: "attention.py:plain", args: [q, k, v]}
