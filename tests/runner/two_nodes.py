"""Runs specs on a real two-node Ray cluster. test_cluster.py starts it, inside a loopback-only namespace."""

import json
import subprocess
import sys
import time
from pathlib import Path

SWEEP = "checks: [{name: sweep, matrix: {n: range(20)}, actual: {random: normal, shape: n + 1}, bounds: {max: 1.5}}]"
# The first case fails if Ray limited its threads, and the second if it could see the node's GPUs.
SURROUNDINGS = """
checks:
  - {name: threads, actual: {run: 'echo n ${OMP_NUM_THREADS-0}', log: output, metric: n}, expected: [0]}
  - {name: gpus, actual: {run: 'echo n ${CUDA_VISIBLE_DEVICES-8}0', log: output, metric: n}, expected: [0]}
"""
WAITS = """
checks:
  - name: waits
    matrix: {n: range(12)}
    actual: {run: "touch started-${{ n }}; until [ -e go ]; do sleep 0.1; done; echo loss 1", log: output, metric: loss}
    expected: [1]
"""


def start(spec, out, *words):
    return subprocess.Popen([sys.executable, "-m", "verifier", "run", spec, "--out", out, *words])


def main():
    assert not subprocess.check_output(["ip", "route", "show", "default"]), "this namespace has a way out"
    from ray.cluster_utils import Cluster

    Path("sweep.yaml").write_text(SWEEP)
    Path("waits.yaml").write_text(WAITS)
    resources = {"num_cpus": 1, "object_store_memory": 80 << 20}
    cluster = Cluster(initialize_head=True, head_node_args=resources | {"include_dashboard": False})
    second = cluster.add_node(**resources)
    cluster.wait_for_nodes()
    codes = {"serial": start("sweep.yaml", "serial").wait()}
    codes["cluster"] = start("sweep.yaml", "cluster", "--cluster", cluster.address).wait()
    Path("surroundings.yaml").write_text(SURROUNDINGS)
    assert start("surroundings.yaml", "surroundings", "--cluster", cluster.address).wait() == 0
    run = start("waits.yaml", "lost", "--cluster", cluster.address)
    while len(list(Path().glob("started-*"))) < 2:  # one on each node
        assert run.poll() is None
        time.sleep(0.1)
    cluster.remove_node(second, allow_graceful=False)
    time.sleep(3)
    Path("go").touch()
    codes["lost"] = run.wait()
    cluster.shutdown()
    codes["local"] = start("sweep.yaml", "local", "--cluster", "local").wait()
    Path("codes.json").write_text(json.dumps(codes))


if __name__ == "__main__":
    main()
