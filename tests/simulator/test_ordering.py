"""The race check finds a race in just those cells in which a slow model does."""

import numpy as np
import pytest
from simulator.ordering_model import BLOCKS, CELLS, WARPS, as_ptx, races, random_program

from verifier.simulator import Run


def check_programs(simulator, seeds):
    """Returns the share of cells that had a race."""
    racy = 0
    for seed in seeds:
        program = random_program(seed)
        expected = races(program)
        racy += len(cells := {program[line - 1].cell for line, _ in expected})
        for order in range(3):
            arrays = {name: np.zeros(BLOCKS * WARPS * 32, np.uint32) for name in ("cells", "flags", "sums")}
            run = Run(simulator.toolchain, order=order)
            findings = simulator.run(as_ptx(program), grid=BLOCKS, block=32 * WARPS, run=run, **arrays).findings
            found = {tuple(sorted(place.line for place in finding.places)) for finding in findings}
            assert found <= expected, (seed, order, [finding.text for finding in findings])
            assert {program[line - 1].cell for line, _ in found} == cells, (seed, order)
    return racy / (len(seeds) * CELLS)


@pytest.mark.parametrize("first_seed", range(0, 60, 20))
def test_random_programs(simulator, first_seed):
    assert 0.1 < check_programs(simulator, range(first_seed, first_seed + 20)) < 0.9
