"""Steps that are fractions, such as a simulation's times, and so may differ by rounding alone."""

import numpy as np

PRINTED = 5e-6  # `%g` keeps six digits: 0.333333 is 1/3
ADDED_UP = 1e-12  # of the largest step: -0.3 + 0.1 + 0.1 + 0.1 is 2.8e-17, not 0
OF_THE_SPACING = 1e-3  # clock times such as 1700000000.5 and 1700000001.5 agree in nine digits, and are two steps


def _slack(steps: np.ndarray) -> np.ndarray:
    """How far from each of these ascending steps another may lie and be the same one."""
    size = np.abs(steps)
    if len(steps) < 2:
        return ADDED_UP * size
    gaps = np.diff(steps)
    spacing = np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]])
    return np.minimum(PRINTED * size + ADDED_UP * size.max(), OF_THE_SPACING * spacing)


def find(wanted: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Where each wanted step stands among `steps`, or -1. Neither array repeats a step."""
    if not len(steps):
        return np.full(len(wanted), -1)
    order = np.argsort(steps, kind="stable")
    ascending = steps[order]
    above = np.searchsorted(ascending, wanted).clip(max=len(steps) - 1)
    if wanted.dtype.kind != "f" and steps.dtype.kind != "f":
        return np.where(ascending[above] == wanted, order[above], -1)
    below = (above - 1).clip(min=0)
    nearest = np.where(np.abs(ascending[below] - wanted) < np.abs(ascending[above] - wanted), below, above)
    slack = _slack(ascending)[nearest]
    if len(wanted) > 1:  # a lone step has no spacing to go by
        own_order, own_slack = np.argsort(wanted), np.empty(len(wanted))
        own_slack[own_order] = _slack(wanted[own_order])
        slack = np.minimum(slack, own_slack) if len(steps) > 1 else own_slack
    return np.where(np.abs(ascending[nearest] - wanted) <= slack, order[nearest], -1)


def snapped(step: float, steps: np.ndarray) -> float:
    """The one of `steps` that differs from `step` only by rounding, else `step` itself."""
    (at,) = find(np.array([step]), steps)
    return step if at < 0 else steps[at].item()


def slack_at_end(steps: np.ndarray) -> float:
    return float(_slack(np.sort(steps))[-1]) if steps.dtype.kind == "f" else 0
