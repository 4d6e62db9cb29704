import torch


def plain(q, k, v):
    """Attention as a textbook writes it, in the inputs' own precision."""
    return (q @ k.mT * q.shape[-1] ** -0.5).softmax(-1) @ v


def tiled(q, k, v, tile=16):
    """An online softmax over tiles of keys, with float32 accumulators."""

    peak = torch.full((*q.shape[:-1], 1), -torch.inf, device=q.device)
    total, out, queries = 0, 0, q.float() * q.shape[-1] ** -0.5
    for start in range(0, k.shape[-2], tile):
        keys = slice(start, start + tile)
        scores = queries @ k[..., keys, :].float().mT
        new_peak = torch.maximum(peak, scores.amax(-1, keepdim=True))
        weights, carry = (scores - new_peak).exp(), (peak - new_peak).exp()
        total = total * carry + weights.sum(-1, keepdim=True)
        out = out * carry + weights @ v[..., keys, :].float()
        peak = new_peak
    return (out / total).to(q.dtype)
