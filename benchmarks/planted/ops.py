"""Each function is correct where `bug` is 0."""

import torch


def half_accumulator(x, bug):
    total = torch.zeros(len(x), dtype=torch.float16 if bug else torch.float64)
    for column in x.T:
        total += column.to(total.dtype)
    return total.float()


def computed_in_bfloat16(x, bug):
    return 2 * (x.bfloat16().float() if bug else x)


def missing_scale(x, bug):
    return x @ x.T * (1 if bug else x.shape[1] ** -0.5)


def softmax_overflow(x, bug):
    weights = (64 * x - (0 if bug else 64 * x.amax(-1, keepdim=True))).exp()
    return weights / weights.sum(-1, keepdim=True)


def biased_variance(x, bug):
    return x.var(-1, correction=0 if bug else 1)


def stale_buffer(x, bug):
    """The allocator hands back the block that the warm-up filled, so a skipped copy looks right."""
    warm_up = 2 * x
    del warm_up
    out = torch.empty_like(x)
    return out if bug else out.copy_(2 * x)


def changed_input(x, bug):
    return x.mul_(2).clone() if bug else 2 * x


def broadcast_shape(x, bug):
    return x.sum(-1, keepdim=bool(bug))


def integer_wrap(x, bug):
    return (x > -1).sum(-1, dtype=torch.int8 if bug else torch.int64).long()
