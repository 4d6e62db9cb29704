description: >-
  No draw can be predicted, but how often each token comes up can. Each frequency must lie within five standard errors
  of its probability, which a right sampler misses about once in a million tokens.
vars: {tokens: 16, draws: 100000, temperature: 0.8}
checks:
  - name: sampler
    inputs:
      logits: {random: uniform, low: -1.5, high: 1.5, shape: [tokens]}
    actual:
      python: "sampler.py:sample"
      as: numpy
      args: [logits, temperature, draws, seed]
      transform: np.bincount(value, minlength=tokens) / draws
    expected: {numpy: np.exp(logits / temperature) / np.exp(logits / temperature).sum(), upcast: float64}
    tolerance: {rtol: 5, relative_to: np.sqrt(expected * (1 - expected) / draws)}
