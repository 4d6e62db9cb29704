description: >-
  Each check's tags are the status that it must get on a GPU, and the findings that it must carry.
  tests/devices/test_planted.py lists where the simulator differs.
vars: {n: 100001}
defaults:
  device: cuda
  inputs: {x: {random: normal, shape: [n]}}
  expected: {torch: 2 * x}

checks:
  - name: good
    tags: [passed]
    benchmark: true
    actual: &cuda {cuda: bugs.cu, kernel: good, grid: "cdiv(n, 256)", block: 256, outputs: &y {y: {like: x}}, args: [y, x, n]}
  - {name: tail, tags: [failed, unwritten], actual: {<<: *cuda, kernel: unwritten_tail}}
  - {name: no-mask, tags: [failed, out_of_bounds], actual: {<<: *cuda, kernel: no_mask}}
  - {name: clobber, tags: [failed, input_modified], actual: {<<: *cuda, kernel: clobbers}}
  - {name: illegal-access, tags: [error], actual: {<<: *cuda, kernel: illegal_access}}
  - {name: hang, tags: [error], timeout: 30, actual: {<<: *cuda, kernel: hangs}}
  - {name: shared-memory, tags: [passed], actual: {<<: *cuda, kernel: big_shared, shared_memory: 90000}}
  - name: strides
    tags: [failed]
    inputs: &strided {x: {random: normal, shape: [n], layout: strided}}
    actual: *cuda
  - name: race
    tags: [failed]
    actual: {<<: *cuda, kernel: race, outputs: &total {y: {shape: [1], fill: 0}}}
    expected: &sum {torch: "x.abs().sum().reshape(1)"}
  - name: template
    tags: [passed]
    matrix: {type: [{dt: float16, T: __half}, {dt: bfloat16, T: __nv_bfloat16}]}
    inputs: {x: {random: normal, shape: [n], dtype: dt}}
    actual: {<<: *cuda, kernel: "scale<${{ T }}>", args: [y, x, 2, n]}

  - name: launcher
    tags: [passed]
    actual: &host {cuda: bugs.cu, function: launch, outputs: *y, args: [y, x, {int32: n}, stream]}
  - {name: plain-launcher, tags: [passed], actual: {<<: *host, function: launch_plain, args: &three [y, x, {int32: n}]}}
  - {name: wrong-stream, tags: [failed, stream], actual: {<<: *host, function: wrong_stream}}
  - {name: bad-launch, tags: [error], actual: {<<: *host, function: bad_launch, args: *three}}

  - name: triton
    tags: [passed]
    actual: &triton {triton: "bugs.py:twice", grid: "cdiv(n, 256)", outputs: *y, args: [y, x, n, {text: none}, 256]}
  - {name: triton-tail, tags: [failed, unwritten], actual: {<<: *triton, args: [y, x, n, {text: unwritten_tail}, 256]}}
  - {name: triton-no-mask, tags: [failed, out_of_bounds], actual: {<<: *triton, args: [y, x, n, {text: no_mask}, 256]}}
  - {name: triton-clobber, tags: [failed, input_modified], actual: {<<: *triton, args: [y, x, n, {text: clobbers}, 256]}}
  - {name: triton-illegal-access, tags: [error], actual: {<<: *triton, args: [y, x, n, {text: illegal_access}, 256]}}
  - {name: triton-strides, tags: [failed], inputs: *strided, actual: *triton}
  - {name: triton-race, tags: [failed], actual: {<<: *triton, outputs: *total, args: [y, x, n, {text: race}, 256]}, expected: *sum}
  - {name: triton-wrong-stream, tags: [failed, stream], actual: {python: "bugs.py:wrong_stream", outputs: *y, args: [y, x]}}
  - {name: returned-wrong-stream, tags: [failed, stream], actual: {python: "bugs.py:returned_wrong_stream", args: [x]}}
  - {name: backward-wrong-stream, tags: [failed, stream], gradients: [x], actual: {python: "bugs.py:Twice.apply", args: [x]}}
  - {name: ordered-streams, tags: [passed], actual: {python: "bugs.py:ordered_streams", args: [x]}}
  - name: triton-autotuned
    tags: [passed]
    actual: {triton: "bugs.py:tuned_inplace", grid: "cdiv(n, meta['BLOCK'])", inplace: [x], args: [x, n]}

  - name: nccl
    tags: [passed]
    ranks: 1
    actual: {python: "torch.distributed:all_reduce", args: [x], inplace: [x]}
    expected: {torch: x}
