"""Small logs in the layouts of well-known programs."""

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
