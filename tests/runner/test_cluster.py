"""Ray runs only inside a network namespace that has nothing but loopback."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

# Its own process namespace too, so that nothing of Ray's outlives the test.
ISOLATED = [
    "unshare",
    "--net",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
    "sh",
    "-ec",
    'ip link set lo up; "$@"',
    "-",
]


def can_isolate():
    try:
        return subprocess.run([*ISOLATED, "true"], capture_output=True).returncode == 0
    except OSError:
        return False


@pytest.mark.skipif(not find_spec("ray") or not can_isolate(), reason="needs Ray and a network namespace")
def test_two_nodes_one_killed_in_mid_run(project):
    script = Path(__file__).with_name("two_nodes.py")
    env = os.environ | {"RAY_USAGE_STATS_ENABLED": "0"}
    env.pop("OMP_NUM_THREADS", None)
    done = subprocess.run([*ISOLATED, sys.executable, script], env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr

    def outcome(folder):
        return [(case["name"], case["status"], case["samples"]) for case in project.results(folder)["cases"]]

    assert outcome("cluster") == outcome("serial") == outcome("local")
    assert json.loads((project.root / "codes.json").read_text()) == {"serial": 1, "cluster": 1, "lost": 1, "local": 1}
    cases = project.results("lost")["cases"]
    assert [case["name"] for case in cases] == [f"waits[n={n}]" for n in range(12)]
    assert {case["status"] for case in cases} == {"passed", "error"}
    assert all("lost" in case["message"] for case in cases if case["status"] == "error")
