import torch


def packed_softmax(scores, offsets):
    """A softmax over the tokens of each sequence. Sequence i is rows offsets[i] to offsets[i + 1]."""
    owner = torch.repeat_interleave(offsets.diff())
    weights = scores.exp()
    totals = scores.new_zeros(len(offsets) - 1, scores.shape[1]).index_add(0, owner, weights)
    return weights / totals[owner]


def padded_softmax(scores, lengths):
    """The same for a padded batch. What it leaves in the padding is of no use to anyone."""
    is_token = torch.arange(scores.shape[1]) < lengths[:, None]
    return scores.exp() / scores.where(is_token, -torch.inf).exp().sum(1, keepdim=True)
