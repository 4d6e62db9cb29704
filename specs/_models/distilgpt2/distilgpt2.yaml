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
    inputs:
      ids: {random: integers, high: 50257, shape: [1, 24]}
    actual:
      python: port.py:Port
      init: [dt, unscaled_block]
      weights: expected
      args: [ids]
      layers: &layers ["*.attn", "*.mlp", "*.ln_f"]
    expected:
      python: transformers:AutoModelForCausalLM.from_pretrained
      init: {pretrained_model_name_or_path: {text: distilbert/distilgpt2}, dtype: dt}
      upcast: float64
      args: [ids]
      kwargs: {use_cache: false}
      layers: *layers
    tolerance: ${{ dt }}
