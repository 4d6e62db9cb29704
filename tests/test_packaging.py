"""The package, installed outside the checkout into an environment with the core dependencies alone."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from project import ROOT


def run(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_wheel_and_a_git_url_each_install_and_run_a_log_check(tmp_path):
    if not shutil.which("git"):
        pytest.skip("needs git")
    source, pip = tmp_path / "source", tmp_path / "venv/bin/pip"
    for folder in ("verifier", "schemas", "templates"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    for words in ("init", "add .", "-c user.name=test -c user.email=test@example.invalid commit -m source"):
        run("git", *words.split(), cwd=source)
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    shipped = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    needed = {str(path.relative_to(source)) for path in (source / "verifier").rglob("[!.]*") if path.is_file()}
    assert {name for name in needed - shipped if "engines/" not in name or name.endswith(".py")} == set()
    installs = {
        "engine: c-": (next(tmp_path.glob("*.whl")), {}),
        "engine: numpy": (f"git+{source.as_uri()}", {"CC": "false"}),
    }
    for engine, (target, compiler) in installs.items():
        run(pip, "install", target, env=os.environ | compiler)
        assert "torch" not in run(pip, "list")
        assert engine in run(pip.with_name("verifier"), "run", ROOT / "specs/loss", cwd=tmp_path)
        assert "<svg" in (tmp_path / "verifier-report/report.html").read_text()
        run(pip, "uninstall", "--yes", "numeric-verifier")
