"""distilgpt2 in plain torch. Its parameters have the original's names, so that the spec can load them."""

import torch
from torch import nn
from torch.nn import functional as F

VOCABULARY, POSITIONS, WIDTH, HEADS, BLOCKS = 50257, 1024, 768, 12, 6


class Dense(nn.Module):
    """GPT-2 stores its weights as [in, out], where nn.Linear has [out, in]."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.zeros(inputs, outputs)), nn.Parameter(torch.zeros(outputs))

    def forward(self, x):
        return F.linear(x, self.weight.T, self.bias)


class Attention(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.c_attn, self.c_proj, self.scale = Dense(WIDTH, 3 * WIDTH), Dense(WIDTH, WIDTH), scale

    def forward(self, x):
        q, k, v = self.c_attn(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=self.scale)
        return self.c_proj(mixed.transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    def __init__(self):
        super().__init__()
        self.c_fc, self.c_proj = Dense(WIDTH, 4 * WIDTH), Dense(4 * WIDTH, WIDTH)

    def forward(self, x):
        return self.c_proj(F.gelu(self.c_fc(x), approximate="tanh"))


class Block(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.ln_1, self.attn = nn.LayerNorm(WIDTH), Attention(scale)
        self.ln_2, self.mlp = nn.LayerNorm(WIDTH), FeedForward()

    def forward(self, x):
        x = x + self.attn(self.ln_1(x))
        return x + self.mlp(self.ln_2(x))


class Port(nn.Module):
    def __init__(self, dtype, unscaled_block=None):
        super().__init__()
        self.transformer = body = nn.Module()
        body.wte, body.wpe = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(POSITIONS, WIDTH)
        body.h = nn.Sequential(*(Block(1.0 if number == unscaled_block else None) for number in range(BLOCKS)))
        body.ln_f = nn.LayerNorm(WIDTH)
        self.lm_head = nn.Linear(WIDTH, VOCABULARY, bias=False)
        self.lm_head.weight = body.wte.weight
        self.to(getattr(torch, dtype))

    def forward(self, ids):
        body = self.transformer
        x = body.wte(ids) + body.wpe.weight[: ids.shape[1]]
        return {"logits": self.lm_head(body.ln_f(body.h(x)))}
