import torch.distributed as dist


def all_gather(out, x):
    dist.all_gather(list(out), x)


def reduce_scatter(out, x):
    dist.reduce_scatter(out, list(x))
