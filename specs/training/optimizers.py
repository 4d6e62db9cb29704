"""The small GPT's loss after a short training with each of two optimizers. verifier seeds torch for each run."""

import math

import torch
from torch.nn import functional as F
from train import GPT, batch

STEPS = 12


def loss_on(model, step):
    ids, targets = batch(step)
    return F.cross_entropy(model(ids).flatten(0, 1), targets.flatten())


def final_loss(lr, momentum):
    """RMSProp with no momentum, and Adam with some."""
    torch.set_num_threads(1)  # so small a model only waits for a second thread
    model = GPT()
    state = [(p, torch.zeros_like(p), torch.zeros_like(p)) for p in model.parameters()]
    for step in range(1, STEPS + 1):
        model.zero_grad()
        loss_on(model, step).backward()
        with torch.no_grad():
            for p, mean, squares in state:
                direction = mean.lerp_(p.grad, 1 - momentum) / (1 - momentum**step)
                size = squares.lerp_(p.grad**2, 0.01).sqrt() / math.sqrt(1 - 0.99**step)
                p -= lr * direction / (size + 1e-6)
    with torch.no_grad():
        return loss_on(model, STEPS + 1)
