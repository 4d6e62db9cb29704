import torch


def backward(src, gamma, d_dst):
    beta = torch.zeros_like(gamma)
    leaves = [tensor.requires_grad_() for tensor in (src, gamma, beta)]
    dst = torch.nn.functional.batch_norm(src, None, None, gamma, beta, training=True)
    return torch.autograd.grad((dst * d_dst).sum(), leaves)
