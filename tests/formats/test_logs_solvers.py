"""Logs of well-known programs, each read with the key that a user would try first."""

import pytest
from log_samples import (
    DEEPSPEED,
    ESPRESSO,
    GROMACS,
    HPL,
    LAMMPS,
    LIGHTGBM,
    LIGHTGBM_IN_PYTHON,
    LLAMA,
    MMENGINE,
    OPENFOAM,
)

from verifier.model.errors import VerifierError

READ = {
    "lammps-every-table": (LAMMPS, {"metric": "Temp"}, [(0, 1.44), (50, 0.74), (100, 0.75), (150, 0.76)]),
    "lammps-keyword": (LAMMPS, {"metric": "temp", "step": "none"}, [1.44, 0.74, 0.75, 0.76]),
    "lammps-first-run": (LAMMPS, {"metric": "Press", "until": "Loop time"}, [(0, -5.01), (50, 0.33)]),
    "lammps-below-the-header": (LAMMPS, {"metric": "Temp", "from": "150"}, [(150, 0.76)]),
    "gromacs": (GROMACS, {"metric": "Temperature"}, [301, 9500, 4900.5]),
    "gromacs-lower-case": (GROMACS, {"metric": "temperature", "count": 2}, [301, 9500]),
    "gromacs-steps": (GROMACS, {"metric": "Temperature", "step": "Step", "until": "A V E R"}, [(0, 301), (500, 9500)]),
    "gromacs-names-with-spaces": (GROMACS, {"metric": "Per. Imp. Dih.", "count": 1}, [38.7416]),
    "gromacs-without-the-unit": (GROMACS, {"metric": "Pressure", "count": 1}, [-2703.49]),
    "openfoam": (
        OPENFOAM,
        {"metric": "Initial residual", "lines": "for Ux", "step": "Time"},
        [(5e-05, 1), (0.0001, 0.5), (0.00015, 0.25)],
    ),
    "espresso-energy": (ESPRESSO, {"metric": "total energy", "step": "iteration"}, [(1, -15.79), (2, -15.84)]),
    "espresso-bound": (ESPRESSO, {"metric": "scf accuracy"}, [0.06, 4.3e-09]),
    "hpl": (HPL, {"metric": "Gflops"}, [3.35, 3.5]),
    "hpl-echoed-setting": (HPL, {"metric": "NB"}, [128, 256]),
    "deepspeed-slash": (DEEPSPEED, {"metric": "CurrSamplesPerSec", "step": "global_step"}, [(10, 83.5), (20, 84.5)]),
    "deepspeed-list-of-one": (DEEPSPEED, {"metric": "lr"}, [(10, 5e-05), (20, 5e-05)]),
    "mmengine": (MMENGINE, {"metric": "lr"}, [1e-3, 2e-3]),
    "lightgbm": (LIGHTGBM, {"metric": "ndcg@3"}, [(1, 0.31), (2, 0.32)]),
    "lightgbm-in-python": (LIGHTGBM_IN_PYTHON, {"metric": "valid_1's l2"}, [0.3, 0.25]),
    "llama": (LLAMA, {"metric": "PPL"}, [11.4286]),
    "prose": ("We stop once the loss 0.1 is reached\nTrain Loss 2\nTrain Loss 1\n", {"metric": "loss"}, [2, 1]),
    "bars": ("| name | time (ms) |\n|---|---|\n| copy | 3.5 |\n| add | 4.5 |\n", {"metric": "time"}, [3.5, 4.5]),
}
REFUSED = {
    "llama": (LLAMA, {"metric": "perplexity"}, "only starts a message.*`metric`.*PPL"),
    "openfoam": (OPENFOAM, {"metric": "residual"}, "`Initial residual`, `Final residual`"),
    "lightgbm-in-python": (LIGHTGBM_IN_PYTHON, {"metric": "l2"}, "`training's l2`, `valid_1's l2`"),
    "deepspeed-groups": ("step=1, lr=[0.1, 0.2]\n", {"metric": "lr"}, "several numbers.*`pattern`"),
    "twice-in-a-header": ("# size  bw  bw\n  8  1.5  2.5\n", {"metric": "bw"}, "`field: 1` or `field: 2`"),
    "a-row-cut-short": ("Step Temp Press\n0 1.5 2\n50 1.\n", {"metric": "Temp"}, "line 3.*has 2 cells"),
}


@pytest.mark.parametrize("name", READ)
def test_read(files, name):
    text, keys, found = READ[name]
    assert files.log(text, **keys) == found


@pytest.mark.parametrize("name", REFUSED)
def test_refused_with_the_key_that_settles_it(files, name):
    text, keys, message = REFUSED[name]
    with pytest.raises(VerifierError, match=message):
        files.log(text, **keys)


def test_a_column_beside_a_series_of_its_name_is_reported(project):
    project.write("hpl.log", "Column=1 Gflops=9.1\nColumn=2 Gflops=9.2\nColumn=3 Gflops=9.3\n" + HPL)
    project.expect(
        "actual: {log: hpl.log, metric: Gflops}, bounds: {min: 9}", "failed", "unchecked", "`from: T/V N NB`"
    )


def test_directives_of_an_xvg_file_are_comments(project):
    project.write("r.xvg", "@ view 0.1, 0.1, 0.7\n0 1.4 1.25\n10 1.5 1.5\n")
    project.expect("actual: {log: r.xvg, field: 2}, expected: [1.25, 1.5], strict: true", "passed")
