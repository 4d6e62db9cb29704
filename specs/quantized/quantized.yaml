description: >-
  Does a model with quantized weights still predict the same tokens? Its logits move too far for `rtol` to say, so
  each token's distribution and its likeliest token are compared. Try `--set bits=6`.
vars: {bits: 8, width: 64, vocabulary: 4000}

defaults:
  axes: [token, vocabulary]
  inputs:
    hidden: {random: normal, shape: [512, width]}
    up: {random: normal, shape: [width, 4 * width]}
    down: {random: normal, shape: [4 * width, width]}
    head: {random: normal, shape: [width, vocabulary]}
  actual: {python: model.py:logits, as: numpy, args: [hidden, up, down, head, bits]}
  expected: {python: model.py:logits, as: numpy, args: [hidden, up, down, head], upcast: float64}

checks:
  - name: same-distribution
    tolerance: {kl: 0.004}

  - name: same-likeliest-token
    # Where two tokens are nearly level, any rounding may swap them.
    tolerance: {top_k: 1, allow: 6%}
    # A ranking has no scale, and `allow` forgives one token. The check above catches these.
    accept_faults: [doubled, last_row, one_element]

  - name: four-bits-are-too-few
    actual: {python: model.py:logits, as: numpy, args: [hidden, up, down, head, 4]}
    tolerance: {kl: 0.004}
    must_fail: true
