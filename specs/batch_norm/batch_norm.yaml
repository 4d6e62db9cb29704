description: A batch norm in C, under the rules of oneDNN's benchdnn.
vars: {mb: 4, c: 16, h: 7, w: 9}
defaults:
  requires: [torch]
  axes: [mb, c, h, w]
  inputs:
    src: {random: normal, mean: 2, shape: [mb, c, h, w]}
    gamma: {random: uniform, low: 0.5, high: 2, shape: [c]}
    shift: {random: normal, shape: [c]}
    d_dst: {random: normal, shape: [mb, c, h, w]}

checks:
  - name: forward
    description: Element by element. Where the shift cancels the rest, `beta` widens the scale.
    actual:
      c: batch_norm.c
      function: forward
      outputs: {dst: {like: src}}
      args: [dst, src, gamma, shift, {int32: mb}, {int32: c}, {int32: h*w}]
    expected:
      torch: torch.nn.functional.batch_norm(src, None, None, gamma, shift, training=True)
      upcast: float64
    tolerance: {preset: benchdnn, beta: "shift[:, None, None]"}

  - name: backward
    description: By the L1, L2 and L-infinity norms of the error.
    actual:
      c: batch_norm.c
      function: backward
      outputs: {d_src: {like: src}, d_gamma: {like: gamma}, d_beta: {like: gamma}}
      args: [d_src, d_gamma, d_beta, src, gamma, d_dst, {int32: mb}, {int32: c}, {int32: h*w}]
    expected:
      python: reference.py:backward
      args: [src, gamma, d_dst]
      returns: [d_src, d_gamma, d_beta]
      upcast: float64
    tolerance: benchdnn-norm

  - name: relu-workspace
    description: The file's size tells bits from bytes.
    requires: []
    matrix: {packing: [bits, bytes]}
    inputs:
      src: {run: &relu "${{ platform.python }} relu.py ${{ tmp }}", file: "${{ tmp }}/src.npy"}
    actual: {run: *relu, file: "${{ tmp }}/${{ packing }}.bin", dtype: mask, shape: src.shape}
    expected: {numpy: src > 0}
