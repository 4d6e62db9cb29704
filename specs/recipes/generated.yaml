description: >-
  A generated module against the one that it replaces, with the same weights, on a size that fills no block.
  The guard poisons `torch.empty`, so a kernel that does nothing cannot pass on what the reference left in memory.
vars: {width: 50}
checks:
  - name: generated-kernel
    requires: [torch, triton]
    device: auto
    inputs:
      x: {random: normal, shape: [7, width]}
    actual: {python: "generated.py:Generated", init: [width], weights: expected, args: [x], dtype: float32}
    expected: {python: "generated.py:Model", init: [width], args: [x]}
    tolerance: rounding
    strict: true
