description: >-
  Collectives on constant-stride data, as in gloo's benchmark: element j of rank r is r + j*ranks,
  so every element of every rank is distinct.
vars: {n: 1000}
defaults:
  requires: [torch]
  ranks: 2
  tolerance: exact
  inputs:
    x: {ramp: rank, increment: ranks, shape: [n]}

checks:
  - name: all_reduce
    matrix:
      n: "[digit * 10**power for power in range(2, 7) for digit in (1, 2, 5)]"
    stop_on_failure: true
    benchmark: true
    actual: {python: "torch.distributed:all_reduce", args: [x], inplace: [x]}
    expected: {ramp: ranks * (ranks - 1) // 2, increment: ranks * ranks, shape: [n]}

  - name: broadcast
    actual: {python: "torch.distributed:broadcast", args: [x], kwargs: {src: 1}, inplace: [x]}
    expected: {ramp: 1, increment: ranks, shape: [n]}

  - name: all_gather
    actual:
      python: collectives.py:all_gather
      outputs: {out: {like: x, shape: [ranks, n]}}
      args: [out, x]
    expected: {numpy: "np.arange(ranks)[:, None] + ranks * np.arange(n)"}

  - name: reduce_scatter
    inputs:
      x: {ramp: rank, increment: ranks, shape: [ranks, n]}
    actual:
      python: collectives.py:reduce_scatter
      outputs: {out: {like: x, shape: [n]}}
      args: [out, x]
    expected: {ramp: ranks * (ranks - 1) // 2 + rank * n * ranks * ranks, increment: ranks * ranks, shape: [n]}

  - name: all_to_all
    inputs:
      x: {ramp: rank, increment: ranks, shape: [ranks, n]}
    actual:
      python: torch.distributed:all_to_all_single
      outputs: {out: {like: x}}
      args: [out, x]
    expected: {numpy: "np.arange(ranks)[:, None] + ranks * (rank * n + np.arange(n))"}
