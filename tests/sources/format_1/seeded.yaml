description: Seeded inputs, as the first release drew them. Users' goldens depend on these bits, so never record them again.
defaults: {tolerance: exact}
checks:
  - name: floats
    matrix: {kind: [normal, uniform], dt: [float64, float32, float16, bfloat16, float8_e4m3fn]}
    inputs:
      x: {random: "${{ kind }}", shape: [3, 2], dtype: dt}
    actual: {numpy: x}
    expected: ${{ kind }}-${{ dt }}.json
  - name: others
    seed: 7
    inputs:
      whole: {random: integers, low: -5, high: 100, shape: [6]}
      shifted: {random: normal, mean: 3, std: 0.5, shape: [6]}
      long: {random: normal, shape: [3000000]}
    actual: {numpy: {whole: whole, shifted: shifted, long: "long[::500000]", drawn: np.random.rand(3)}}
    expected: others.json
  - name: upstream-gradient
    inputs:
      x: {random: normal, shape: [2, 3]}
    gradients: [x]
    actual: {torch: 2 * x}
    expected: gradient.json
