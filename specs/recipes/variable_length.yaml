description: Sequences of different lengths, packed end to end or padded. The lengths include 0, 1 and each side of a tile.
defaults:
  requires: [torch]
  tolerance: rounding
checks:
  - name: packed
    axes: [token, head]
    inputs:
      lengths: {values: [31, 0, 1, 32, 33], dtype: int64}
      offsets: {numpy: "np.cumsum([0, *lengths])"}
      scores: {random: normal, shape: [lengths.sum(), 4]}
    actual: {python: "variable_length.py:packed_softmax", args: [scores, offsets]}
    expected: {torch: "torch.cat([part.softmax(0) for part in scores.split(lengths.tolist())])"}

  - name: padded
    description: The padding holds NaN, so a result that reads it fails. `where` leaves the padded results out.
    axes: [sequence, token]
    inputs:
      lengths: {values: [31, 0, 1, 32, 33], dtype: int64}
      is_token: {numpy: "np.arange(33) < lengths[:, None]"}
      drawn: {random: normal, shape: [5, 33]}
      scores: {numpy: "np.where(is_token, drawn, np.nan)"}
    actual: {python: "variable_length.py:padded_softmax", args: [scores, lengths]}
    expected: {torch: "scores.where(is_token, -torch.inf).softmax(-1)"}
    tolerance: {preset: rounding, where: is_token}
