description: A CUDA kernel against torch. With no GPU it runs in the simulator.
checks:
  - name: softmax
    matrix: {rows: [1, 64], cols: [127, 1024]}
    inputs:
      x: {random: normal, shape: [rows, cols]}
    actual:
      cuda: softmax.cu
      kernel: softmax_rows
      grid: rows
      block: 256
      outputs: {y: {like: x}}
      args: [y, x, cols]
    expected: {torch: "torch.softmax(x, -1)", upcast: float64}
    tolerance: {rtol: 1e-5}
