description: >-
  Two kernels, each with and without a race. The total is right either way, so no comparison of values would notice.
  Remove `must_fail` to see the findings, which name the lines that race.
defaults:
  device: simulator
  inputs:
    x: {random: integers, low: -9, high: 10, shape: [4, 32], dtype: float32}
  tolerance: exact

checks:
  - name: total
    actual: &total
      cuda: race.cu
      kernel: total<true>
      grid: 4
      block: 32
      outputs: {sum: {shape: [1], fill: 0}}
      args: [sum, x]
    expected: &sum {numpy: "abs(x).sum().reshape(1)"}

  - name: total-without-an-atomic
    actual: {<<: *total, kernel: total<false>}
    expected: *sum
    must_fail: race

  - name: reverse
    actual: &reverse {cuda: race.cu, kernel: reverse<true>, grid: 4, block: 32, outputs: {y: {like: x}}, args: [y, x]}
    expected: &reversed {numpy: "x[:, ::-1]"}

  - name: reverse-without-a-barrier
    actual: {<<: *reverse, kernel: reverse<false>}
    expected: *reversed
    must_fail: race
