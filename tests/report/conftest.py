import pytest
from project import Project

HOSTILE = "</script><img src=x onerror=alert(1)> ``` ]]> ü"
SPEC = f"""
checks:
  - name: gemm
    matrix: {{cols: [32, 33, 64, 65]}}
    actual: {{numpy: "np.ones((8, cols)) * (np.arange(cols) < cols // 32 * 32)"}}
    expected: 1
  - name: '{HOSTILE}'
    description: '{HOSTILE}'
    actual: {{values: {{1: 3, 2: nan, 3: 1}}}}
    expected: {{values: {{1: 3, 2: 2, 3: 1, 4: 0}}}}
  - {{name: layers, actual: {{numpy: {{'{HOSTILE}': np.ones(20) * 1j}}}}, expected: 2}}
  - {{name: noisy, actual: {{run: "printf '\\\\033[31m\\\\001'; false", log: output, metric: x}}, bounds: {{}}}}
  - {{name: absent, requires: absent_package, actual: 1, expected: 1}}
  - {{name: timed, benchmark: true, actual: {{python: "numpy:ones", as: numpy, args: [3]}}, expected: 1}}
"""


@pytest.fixture(scope="session")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("reports"))
    project.write("spec.yaml", SPEC)
    project.code, project.text = project.cli("run", "spec.yaml")
    project.out = project.root / "verifier-report"
    project.hostile = HOSTILE
    return project
