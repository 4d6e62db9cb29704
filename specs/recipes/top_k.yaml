description: >-
  Where scores tie, several sets of indices are right, and all of them select the same scores. So compare those.
  An index that is repeated or out of range selects too few, and fails.
vars: {n: 200, k: 8}
checks:
  - name: top-k-with-ties
    inputs:
      scores: {random: integers, low: 1, high: 40, shape: [16, n], dtype: float32}
    actual:
      python: "top_k.py:top_k"
      as: numpy
      args: [scores, k]
      transform: "np.sort(np.where((value[..., None] == np.arange(n)).any(-2), scores, -np.inf))[:, -k:]"
    expected: {numpy: "np.sort(scores)[:, -k:]"}
    tolerance: exact
