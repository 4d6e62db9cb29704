import torch


def product(a, a_scales, b, b_scales, block):
    """float8 operands with a scale for each `block` terms, a float32 accumulator, and a bfloat16 result."""
    total = torch.zeros(len(a), b.shape[1])
    for i, (a_tile, b_tile) in enumerate(zip(a.split(block, 1), b.split(block, 0), strict=True)):
        total += (a_tile.float() @ b_tile.float()) * a_scales[:, i, None] * b_scales[i]
    return total.bfloat16()
