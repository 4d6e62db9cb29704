description: >-
  A whole CUDA program, built by nvcc and run in the simulator, whose log is checked against the exact solution.
  The hasty run prints the same numbers here, and on a GPU would print stale ones.
defaults:
  device: simulator
  requires: [nvcc]
  expected: {numpy: "np.cos(np.pi / 64) ** (2 * np.arange(10, 50, 10))"}
  tolerance: {rtol: 1e-5}

checks:
  - name: peak-decays
    actual:
      run: nvcc heat.cu -o ${{ tmp }}/heat && ${{ tmp }}/heat
      log: output
      metric: peak

  - name: read-before-the-copy-is-done
    actual:
      run: nvcc heat.cu -o ${{ tmp }}/heat && ${{ tmp }}/heat hasty
      log: output
      metric: peak
    must_fail: stream
