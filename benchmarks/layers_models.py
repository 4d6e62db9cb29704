"""The public models that `layers.py` checks, and the faults that it plants in their copies."""

import copy
from functools import cache

import torch
import transformers
from torch import nn

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

PLAIN = {"use_kernels": False}  # or Transformers swaps some layers for kernels from its hub
FIRST_NORM, MLP = "transformer.h.0.ln_1", "transformer.h.3.mlp"
STAGE = "resnet.encoder.stages.{}.layers.1.layer.{}"


def epsilon(value):
    return lambda layer: setattr(layer, "eps", value)


def computes(function):
    return lambda layer: setattr(layer, "forward", function)


def scaled(factor):
    def plant(layer):
        forward = layer.forward
        layer.forward = lambda *args: forward(*args) * factor

    return plant


def transposed(layer):
    layer.weight = nn.Parameter(layer.weight.mT.contiguous())


def sees_one_ahead(attention):
    forward = attention.forward

    def leaky(x, *args, **kwargs):
        mask = torch.full((x.shape[1],) * 2, -torch.inf, dtype=x.dtype).triu(2)
        return forward(x, *args, **kwargs | {"attention_mask": mask[None, None]})

    attention.forward = leaky


def pads_with_its_edge(convolution):
    convolution.padding_mode = "replicate"


# Each fault: the layer that it is planted in, how, and the layer that it must be blamed on if that is another.
# Attention's scores lie between two layers, so they count towards the later one.
FAULTS = {
    "distilgpt2": {
        "epsilon": (FIRST_NORM, epsilon(1e-2)),
        "activation": (f"{MLP}.act", computes(nn.functional.silu)),
        "scale": ("transformer.h.4.attn", lambda a: setattr(a, "scaling", 0.1), "transformer.h.4.attn.c_proj"),
        "mask": ("transformer.h.1.attn", sees_one_ahead, "transformer.h.1.attn.c_proj"),
        "transposed": ("transformer.h.5.attn.c_proj", transposed),
        "subtle epsilon": (FIRST_NORM, epsilon(1e-3)),
        "subtler epsilon": (FIRST_NORM, epsilon(1e-6)),
        "subtle activation": (f"{MLP}.act", computes(nn.functional.gelu)),
    },
    "resnet-50": {
        "epsilon": (STAGE.format(0, "0.normalization"), epsilon(1e-1)),
        "activation": (STAGE.format(2, "1.activation"), computes(nn.functional.silu)),
        "scale": (STAGE.format(3, "0.normalization"), scaled(1.1)),
        "mask": (STAGE.format(1, "1.convolution"), pads_with_its_edge),
        "transposed": (STAGE.format(2, "1.convolution"), transposed),
        "subtle epsilon": (STAGE.format(0, "0.normalization"), epsilon(1e-3)),
        "subtle activation": (STAGE.format(2, "1.activation"), computes(nn.functional.leaky_relu)),
    },
}
SCALED = {"distilgpt2": f"{MLP}.c_fc", "resnet-50": STAGE.format(3, "0.normalization")}


@cache
def original(name):
    """Float32 weights, held in float64 so that no case has to widen them."""
    if name == "distilgpt2":
        model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", use_cache=False, **PLAIN)
    else:
        model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50", **PLAIN)
    return model.double().eval()


@cache
def _narrowed(name, dtype):
    model = copy.deepcopy(original(name)).to(getattr(torch, dtype))
    if name == "distilgpt2":
        model.set_attn_implementation("eager")  # which rounds its scores, where the original's is fused
    return model


def port(name, dtype, faults=(), gain=1):
    """A faulty one shares its weights with the correct one."""
    model = _narrowed(name, dtype)
    if not faults and gain == 1:
        return model
    model = copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})
    for fault in faults:
        layer, plant, *_ = FAULTS[name][fault]
        plant(model.get_submodule(layer))
    if gain != 1:
        scaled(gain)(model.get_submodule(SCALED[name]))
    return model
