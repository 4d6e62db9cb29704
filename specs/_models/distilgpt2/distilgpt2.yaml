description: >-
  A port of distilgpt2, compared with Transformers layer by layer, with no tolerance. It downloads the model, so the
  `_` in its folder's name keeps it out of `verifier run specs/`. Try `--set unscaled_block=3`.
vars: {unscaled_block: null}

checks:
  - name: port
    requires: [torch, transformers]
    matrix: {dt: [float32, bfloat16]}
    isolate: true
    axes: [batch, token, channel]
    inputs:
      ids: {random: integers, high: 50257, shape: [1, 24]}
    actual:
      python: port.py:Port
      init: [dt, unscaled_block]
      weights: expected
      args: [ids]
      layers: &layers ["*.ln_?", "*.attn", "*.mlp", "*.h.?"]
    expected:
      python: transformers:AutoModelForCausalLM.from_pretrained
      init: {pretrained_model_name_or_path: {text: distilbert/distilgpt2}, dtype: dt, use_kernels: false}
      args: [ids]
      kwargs: {use_cache: false}
      layers: *layers
