"""A log gives its own run's values: none from another column or a setting, and none missing from its end."""

import pytest

from verifier.arrays.values import stored_values
from verifier.formats import logs, stream
from verifier.model.errors import VerifierError
from verifier.model.sources import Query

TWO = "step 1 loss 4\nstep 2 loss 3\n"
TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 9\nRuntimeError: out of memory\n'


def steps(numbers, total=100):
    return "".join(f"step {n}/{total} loss 2.5\n" for n in numbers)


def end_of(files, text):
    return stored_values(
        logs.read(files.write("a.log", text), Query("metric", "loss"), None, [])
    ).traits.remainder.early_end


DIED = {
    "Python": TWO + TRACEBACK,
    "torchrun": TWO + "".join(f"[rank1]: {line}\n" for line in TRACEBACK.splitlines()) + "exitcode: 1\n",
    "a bar that closes": TWO + TRACEBACK + " 45%|##  | 45/100 [00:10<00:12]\n",
    "a shell": TWO + "run.sh: line 3: 4242 Killed                  python train.py\n",
    "Slurm": TWO + "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-03-01T10:00:07 DUE TO TIME LIMIT ***\n",
    "a signal": TWO + "run.sh: line 3: 4242 Bus error               ./solver\n",
    "a CUDA check": TWO + "CUDA error at train.cu:55 code=700\n",
    "NCCL": TWO + "[Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=5)\n",
    "MPICH": TWO + "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES\n",
    "srun": TWO + "srun: error: n1: task 0: Exited with exit code 1\n",
    "an assertion": TWO + "a.out: k.c:12: main: Assertion `n > 0' failed.\n",
    "only the reason": TWO + "RuntimeError: DataLoader worker is gone\n",
    "after an ignored exception": TWO + "Exception ignored in: <function f>\n" + TRACEBACK + "Killed\n",
    "between epochs": "Epoch [1/3], Step [1/2], loss: 4\nEpoch [1/3], Step [2/2], loss: 3\n",
    "short": steps(range(1, 51)),
    "one step short": steps(range(1, 100)),
    "one report short": steps(range(10, 100, 10)),
    "Megatron": " iteration       10/     200 | loss: 2.5 |\n iteration       20/     200 | loss: 2.4 |\n",
    "epochs": "Epoch [1/10] loss: 2.5\nEpoch [2/10] loss: 2.4\n",
    "tqdm": " 44%|##  | 44/100 [00:10<00:12, loss=2.5]\r 45%|##  | 45/100 [00:10<00:12, loss=2.4]",
    "Transformers": "".join(f" 1%|#| {n}/900 [00:10]\r   \r{{'loss': 2.5, 'epoch': 0.1}}\n" for n in (10, 20, 30)),
}
FINISHED = {
    "Transformers": "".join(f" 1%|#| {n}/30 [00:10]\r   \r{{'loss': 2.5, 'epoch': 0.1}}\n" for n in (10, 20, 30)),
    "a bar that clears itself": " 0%|| 0/99 []\r 9%|#| 9/99 []\r 10%|#| 10/99 []\r  \rtrain loss 2.5\n" * 3,
    "a bar above the only value": " 9%|#| 9/99 []\r 10%|#| 10/99 []\r  \rtest loss 2.5\n",
    "no total": TWO,
    "errors that are results": TWO + "Error: 0.003\nRelativeError: 0.1\nCUDA error: no error\n",
    "words of a signal": TWO + "Terminated normally\nAborted steps: 0\nKilled 3 idle workers\n",
    "the last epoch": "Epoch [3/3], Step [1/2], loss: 4\nEpoch [3/3], Step [2/2], loss: 3\n",
    "whole": steps(range(1, 101)),
    "counted from 0": steps(range(100)),
    "every tenth from 0": steps(range(0, 100, 10)),
    "every thirtieth": steps([30, 60, 90]),
    "the metric ends first": steps([1, 2]) + "step 100/100 lr 0\n",
    "a handled error": TRACEBACK + TWO,
    "a handled error after the metric": TWO + TRACEBACK + "epoch 3/3 done\n",
    "Python shuts down": TWO + "Exception ignored in: <function Pool.__del__>\n" + TRACEBACK,
    "an accuracy": "loss: 0.2, Accuracy: 9700/10000\nloss: 0.1, Accuracy: 9800/10000\n",
    "a date": "12/31/2026 step 11 loss 4\n12/31/2026 step 12 loss 3\n",
}


@pytest.mark.parametrize("name", DIED)
def test_a_run_that_died(files, name):
    assert end_of(files, DIED[name])


@pytest.mark.parametrize("name", FINISHED)
def test_a_run_that_finished(files, name):
    assert end_of(files, FINISHED[name]) is None


def test_an_end_far_below_the_last_value(files, monkeypatch):
    monkeypatch.setattr(stream, "CHUNK", 64)
    assert not end_of(files, steps([1, 2]) + "waiting for rank 1\n" * 50).is_crash
    assert end_of(files, TWO + "waiting for rank 1\n" * 50 + TRACEBACK).is_crash


@pytest.mark.parametrize(
    "keys, reference, status",
    [
        ("", "bounds: {max: 5}", "failed"),
        (", reduce: last", "expected: 3", "failed"),
        (", step_range: [1, null]", "bounds: {max: 5}", "failed"),
        (", step_range: [1, 2]", "bounds: {max: 5}", "passed"),
        (", count: 2", "bounds: {max: 5}", "passed"),
        ("", "expected: [4, 3]", "passed"),
        ("", "expected: {log: whole.log, metric: loss}", "passed"),
        (", reduce: last", "expected: {log: whole.log, metric: loss, reduce: last}", "passed"),
        ("", "expected: {log: died.log, metric: loss}", "failed"),
    ],
)
def test_what_states_the_end(project, keys, reference, status):
    for name, text in (("a", TWO + TRACEBACK), ("died", TWO + TRACEBACK), ("whole", TWO)):
        project.write(f"{name}.log", text)
    words = ["`RuntimeError: out of memory`", "`step_range` or `count`"] if status == "failed" else []
    project.expect(f"actual: {{log: a.log, metric: loss{keys}}}, {reference}", status, *words)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("      N   E         dE    rms(c)\nSCF:  1   5.0E+01   0.3\n", id="a tag with no name"),
        pytest.param("N E dE rms(c)\nSCF: 1 5.0E+01 0.3\nSCF: 2 4.0E+01 0.2\n", id="the same, unaligned"),
        pytest.param("       N     E    dE  last\nDAV    1   5.0   0.3\n", id="a tag with no colon"),
        pytest.param("iter     d eps        E\n   1     0.125      0.5     7\n", id="a name of two words"),
        pytest.param("       N      E   note\n0      1    5.0\n", id="an index with no name"),
    ],
)
def test_a_header_that_only_happens_to_fit(files, text):
    with pytest.raises(VerifierError, match="`field`"):
        files.log(text, metric="E")


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("N E dE\n       1     5.0     0.3\n", id="unaligned"),
        pytest.param("Function    E   dE\nCopy:     5.0  0.3\n", id="a label with a name"),
        pytest.param("# N E dE\n1 5.0 0.3\n", id="commented"),
        pytest.param("   N        E     dE\n   1      5.0    0.3\n", id="flush right"),
    ],
)
def test_a_header_that_fits(files, text):
    assert files.log(text, metric="E") == [5.0]


@pytest.mark.parametrize(
    "setting, line",
    [
        ("[cli] {'optimization': {'updates': 600, 'lr': [0.5]}}", '[train] {{"updates": "{0}", "lr": "0.00{0}"}}'),
        ("config: lr=0.5 batch=32", "epoch {0} lr=0.00{0}"),
        ("lr: 0.5", "[train] lr: 0.00{0}"),
        ("[INFO] config: lr=0.5", "[INFO] lr=0.00{0}"),
        ("args: step=600, lr=0.5", "step {0} | lr=0.00{0}"),
    ],
)
def test_a_setting_is_never_part_of_the_series(files, setting, line):
    run = "".join(line.format(n) + "\n" for n in (1, 2, 3))
    with pytest.raises(VerifierError, match=r"line 1.*`lines`"):
        files.log(f"{setting}\n{run}", metric="lr")
    assert len(files.log(f"{setting}\n{run}", metric="lr", lines="0.00")) == len(files.log(run, metric="lr")) == 3


def test_a_setting_that_a_restart_prints_again(files):
    with pytest.raises(VerifierError, match="line 3"):
        files.log("epoch 1 lr=0.1\nepoch 2 lr=0.2\nNamespace(lr=0.5)\nepoch 3 lr=0.3\n", metric="lr")


@pytest.mark.parametrize(
    "text",
    [
        '{"epoch": 0, "loss": 9}\n{"epoch": 1, "lr": 0.1, "loss": 5}\n{"epoch": 2, "lr": 0.1, "loss": 4}\n',
        "resumed at step 4: loss 9\nstep 5 | loss 5\nstep 6 | loss 4\n",
        "matmul: loss 9\nconv: loss 5\nrelu: loss 4\n",
    ],
)
def test_a_first_value_that_is_no_setting(files, text):
    assert len(files.log(text, metric="loss")) == 3
