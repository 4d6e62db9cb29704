"""Small logs in the layouts of well-known programs, each read with the key that a user would try first."""

import pytest

from verifier.model.errors import VerifierError

LAMMPS = """\
velocity all create 1.44 87287
fix 1 all nvt temp 1.0 1.0 0.1
   Step          Temp          E_pair         Press
         0   1.44          -6.77          -5.01
WARNING: Bond extent is large (src/domain.cpp:936)
        50   0.74          -5.73           0.33
Loop time of 0.21 on 1 procs for 50 steps with 400 atoms

  Energy initial, next-to-last, final =
     -6.77  -5.73  -5.73  1.0
Nlocal:   400 ave 400 max
Step Press Temp
100 0.41 0.75
150 0.42 0.76
Loop time of 0.2 on 1 procs for 50 steps with 400 atoms
"""
_ENERGIES = """
   Energies (kJ/mol)
    Proper Dih. Per. Imp. Dih.    Temperature Pressure (bar)
    5.42507e+02    3.87416e+01    {}   -2.70349e+03
   Constr. rmsd    Kinetic En.           Bond          Angle
    1.96408e-06    8.50495e+04    2.37725e+01    8.71307e+01

"""
GROMACS = (
    "   ref-t:  300\nInitial temperature: 300.8 K\n\n"
    + "           Step           Time\n              0        0.00000\n"
    + _ENERGIES.format("3.01000e+02")
    + "DD  step 499 load imb.: force  1.0%\n           Step           Time\n            500        1.00000\n"
    + _ENERGIES.format("9.50000e+03")
    + "\t<====  A V E R A G E S  ====>\n"
    + _ENERGIES.format("4.90050e+03")
)
OPENFOAM = "Time   : 10:51:40\nCreate mesh for time = 0\n" + "".join(
    f"Time = {time}s\n\nsmoothSolver:  Solving for Ux, Initial residual = {ux}, Final residual = 1e-06, No Iterations 4\n"
    f"GAMG:  Solving for p, Initial residual = {p}, Final residual = 8e-07, No Iterations 30\nExecutionTime = 1 s\n\n"
    for time, ux, p in [("5e-05", 1, 0.9), ("0.0001", 0.5, 0.4), ("0.00015", 0.25, 0.1)]
)
ESPRESSO = """\
     convergence threshold     =      1.0E-06
     iteration #  1     ecut=    30.00 Ry     beta= 0.70
     total energy              =     -15.79 Ry
     estimated scf accuracy    <       0.06 Ry
     iteration #  2     ecut=    30.00 Ry     beta= 0.70
!    total energy              =     -15.84 Ry
     estimated scf accuracy    <       4.3E-09 Ry
     The total energy is the sum of the following terms:
"""
HPL = "Gflops : Rate of execution for solving the linear system.\nNB     :     128     256\n" + "".join(
    f"{'=' * 60}\nT/V                N    NB     P     Q      Time      Gflops\n{'-' * 60}\n"
    f"WR11C2R4        5120   {block}     2     2     26.71  {rate}\nHPL_pdgesv() start time Sun Jun 19 23:53:01 2022\n"
    for block, rate in [(128, "3.3500e+00"), (256, "3.5000e+00")]
)
DEEPSPEED = "".join(
    f"[INFO] [Rank 0] step={step}, skipped=2, lr=[5e-05], mom=[[0.9, 0.999]]\n"
    f"[INFO] epoch=0/micro_step={step * 4}/global_step={step}, CurrSamplesPerSec={rate}, MemAllocated=0.26GB\n"
    for step, rate in [(10, 83.5), (20, 84.5)]
)
MMENGINE = """\
optim_wrapper = dict(
    optimizer=dict(lr=0.1, momentum=0.9, type='SGD'),
    lr=0.1,
)
mmengine - INFO - Iter(train) [10/20]  lr: 1.0e-03  eta: 0:00:25  loss: 2.5
mmengine - INFO - Iter(train) [20/20]  lr: 2.0e-03  eta: 0:00:13  loss: 1.5
"""
LIGHTGBM = "[LightGBM] [Info] Finished loading data in 10.5 seconds\n" + "".join(
    f"[LightGBM] [Info] Iteration:{i}, valid_1 ndcg@{k} : 0.{k}{i}\n" for i in (1, 2) for k in (1, 3)
)
LIGHTGBM_IN_PYTHON = "[1]\ttraining's l2: 0.2\tvalid_1's l2: 0.3\n[2]\ttraining's l2: 0.1\tvalid_1's l2: 0.25\n"
LLAMA = """\
perplexity: tokenizing the input ..
perplexity: 0.52 seconds per pass - ETA 0.03 minutes
[1]9.6667,[2]11.4286,
Final estimate: PPL = 11.4286 +/- 0.42292
"""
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
    project.expect("actual: {log: hpl.log, metric: Gflops}, bounds: {min: 9}", "passed", "unchecked", "`from`")


def test_directives_of_an_xvg_file_are_comments(project):
    project.write("r.xvg", "@ view 0.1, 0.1, 0.7\n0 1.4 1.25\n10 1.5 1.5\n")
    project.expect("actual: {log: r.xvg, field: 2}, expected: [1.25, 1.5], strict: true", "passed")
