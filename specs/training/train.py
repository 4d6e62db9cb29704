"""Trains a two-block GPT on a few sentences, on the CPU."""

import argparse
import math
import time

import torch
from torch import nn
from torch.nn import functional as F

TEXT = b"green means checked. red explains itself. one language for logs, files and live kernels. " * 8
WIDTH, HEADS, CONTEXT, BATCH = 64, 4, 32, 16


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm_1, self.norm_2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))

    def forward(self, x):
        q, k, v = self.qkv(self.norm_1(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.mlp(self.norm_2(x))


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(128, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.rest = nn.Sequential(Block(), Block(), nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 128))

    def forward(self, ids):
        return self.rest(self.tokens(ids) + self.positions.weight)


def batch(step):
    """A function of the step alone, so that a resumed run sees the same data."""
    starts = [(step * 131 + row * 37) % (len(TEXT) - CONTEXT - 1) for row in range(BATCH)]
    ids = torch.tensor([list(TEXT[start : start + CONTEXT + 1]) for start in starts])
    return ids[:, :-1], ids[:, 1:]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10, help="the step to stop after")
    parser.add_argument("--lr", type=float, default=5e-3)
    parser.add_argument("--resume", help="a checkpoint to start from")
    parser.add_argument("--save", help="where to write a checkpoint at the end")
    options = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = GPT()
    state = {"step": 0, "squares": {name: torch.zeros_like(p) for name, p in model.named_parameters()}}
    if options.resume:
        state = torch.load(options.resume)
        model.load_state_dict(state["model"])

    for step in range(state["step"] + 1, options.steps + 1):
        start = time.perf_counter()
        ids, targets = batch(step)
        loss = F.cross_entropy(model(ids).flatten(0, 1), targets.flatten())
        model.zero_grad()
        loss.backward()
        with torch.no_grad():  # RMSProp, with the bias correction of Adam
            for name, p in model.named_parameters():
                squares = state["squares"][name].lerp_(p.grad**2, 0.01)
                p -= options.lr * p.grad / (squares.sqrt() / math.sqrt(1 - 0.99**step) + 1e-6)
        rate = ids.numel() / (time.perf_counter() - start)
        print(f"step {step:3d}/{options.steps} | loss {loss.item():.6f} | tokens/s {rate:,.0f}")

    if options.save:
        torch.save({"step": options.steps, "squares": state["squares"], "model": model.state_dict()}, options.save)


if __name__ == "__main__":
    main()
