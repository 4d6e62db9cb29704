description: >-
  A port of distilgpt2, compared with Transformers layer by layer. It downloads the model, so the `_` in its
  folder's name keeps it out of `verifier run specs/`. Try `--set unscaled_block=3`.
vars: {unscaled_block: null}

tolerances:
  # GPT-2 has a few huge activations, so one limit for a layer would hide the rest. Each token gets its own scale.
  float32: {rtol: 1e-4, relative_to: &token "np.abs(expected) + np.abs(expected).mean(-1, keepdims=True)"}
  # Rounding in bfloat16 throws a few values far out. The norm keeps the whole layer close.
  bfloat16: {rtol: 0.45, relative_to: *token, l2: 0.05}

checks:
  - name: port
    requires: [torch, transformers]
    matrix: {dt: [float32, bfloat16]}
    axes: [batch, token, channel]
    actual: {python: "port.py:port", args: [dt, unscaled_block]}
    expected: {python: "port.py:original", args: [{text: float64}], rename: {"h.*": "blocks.*"}}
    tolerance: ${{ dt }}
