description: A raw file with several arrays in a row.
vars: {B: 2, T: 8, V: 50}
defaults:
  inputs:
    state:
      run: ${{ platform.python }} write_state.py ${{ tmp }}/debug_state.bin
      file: ${{ tmp }}/debug_state.bin
      fields:
        header: {dtype: int32, shape: [256]}
        x: {dtype: int32, shape: [B, T]}
        y: {dtype: int32, shape: [B, T]}
        logits: {dtype: float32, shape: [B, T, V]}
        loss: {dtype: float32, shape: []}
    logits: {numpy: "state['logits']", upcast: float64}

checks:
  - name: header
    actual: {numpy: "state['header'][:4]"}
    expected: [20240327, 2, B, T]

  - name: loss
    actual: {numpy: "state['loss']"}
    expected:
      numpy: (np.log(np.exp(logits).sum(-1)) - np.take_along_axis(logits, state['y'][..., None], -1)[..., 0]).mean()
