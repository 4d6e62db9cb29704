"""distilgpt2's forward pass in plain torch, and the original's, each giving every layer's output by name."""

from functools import cache

import torch
from torch.nn import functional as F

MODEL = "distilbert/distilgpt2"
TEXT = "Green means checked, and red explains itself. These are the numbers that came out of the sixth block."
HEADS, BLOCKS = 12, 6


@cache
def load(dtype):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=getattr(torch, dtype), attn_implementation="eager")
    return model.eval(), AutoTokenizer.from_pretrained(MODEL)(TEXT, return_tensors="pt").input_ids


@torch.no_grad()
def original(dtype):
    model, ids = load(dtype)
    layers, hooks = {}, []
    for name, module in model.transformer.named_modules():
        if name.endswith((".attn", ".mlp")) or name == "ln_f":

            def keep(module, arguments, output, name=name):
                layers[name] = output[0] if isinstance(output, tuple) else output

            hooks.append(module.register_forward_hook(keep))
    layers["logits"] = model(ids).logits
    for hook in hooks:
        hook.remove()
    return layers


@torch.no_grad()
def port(dtype, unscaled_block=None):
    model, ids = load(dtype)
    weights, layers = model.transformer.state_dict(), {}

    def norm(x, name):
        return F.layer_norm(x, x.shape[-1:], weights[f"{name}.weight"], weights[f"{name}.bias"])

    def linear(x, name):
        return F.linear(x, weights[f"{name}.weight"].T, weights[f"{name}.bias"])

    x = weights["wte.weight"][ids] + weights["wpe.weight"][: ids.shape[1]]
    for i in range(BLOCKS):
        q, k, v = (
            linear(norm(x, f"h.{i}.ln_1"), f"h.{i}.attn.c_attn").unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        )
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=1.0 if i == unscaled_block else None)
        layers[f"blocks.{i}.attn"] = linear(mixed.transpose(1, 2).flatten(2), f"h.{i}.attn.c_proj")
        x = x + layers[f"blocks.{i}.attn"]
        hidden = F.gelu(linear(norm(x, f"h.{i}.ln_2"), f"h.{i}.mlp.c_fc"), approximate="tanh")
        layers[f"blocks.{i}.mlp"] = linear(hidden, f"h.{i}.mlp.c_proj")
        x = x + layers[f"blocks.{i}.mlp"]
    layers["ln_f"] = norm(x, "ln_f")
    layers["logits"] = layers["ln_f"] @ weights["wte.weight"].T
    return layers
