"""`verifier init`."""

import argparse
import os
from importlib.resources import files
from pathlib import Path

import jinja2
import numpy as np

from verifier.arrays.values import Series, stored_values
from verifier.cli.log_watch import watched
from verifier.model.errors import UsageError
from verifier.model.wording import flow_yaml
from verifier.spec.schema import schema_text

MOST_POINTS = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", default="specs", type=Path, metavar="DIR", help="where to write it (default specs)"
    )
    parser.add_argument("--log", type=Path, metavar="FILE", help="check this log against the values that it has now")
    parser.add_argument("--metric", help="the log's metric (default: its loss, residual, energy or score)")


def _check_for(log: Path, folder: Path, metric: str | None) -> dict[str, str]:
    reading = watched(log, metric)
    assert reading.entry
    source, values = {"log": os.path.relpath(log, folder)} | reading.keys, stored_values(reading.entry).whole()
    name = str(reading.keys.get("metric", log.stem))
    if not np.isfinite(values).all():
        raise UsageError(
            f"`{name}` in {log} is NaN or infinite somewhere, so it is no reference. Use a healthy run, or --metric."
        )
    if isinstance(reading.entry, Series):
        kept = np.unique(np.linspace(0, len(values) - 1, MOST_POINTS).round().astype(int))
        expected: object = {"values": dict(zip(reading.entry.steps[kept].tolist(), values[kept].tolist(), strict=True))}
    else:
        expected = values.tolist()
    return {"name": flow_yaml(name), "actual": flow_yaml(source), "expected": flow_yaml(expected)}


def main(arguments: argparse.Namespace) -> int:
    folder, log = arguments.folder, arguments.log
    if folder.is_file():
        raise UsageError(
            f"{folder} is a file, and DIR is where the spec goes. To check a log, use `verifier init --log {folder}`."
        )
    if arguments.metric and not log:
        raise UsageError("--metric needs --log.")
    check = _check_for(log, folder, arguments.metric) if log else None
    template = jinja2.Template(
        files("verifier.templates").joinpath("starter.yaml.j2").read_text("utf-8"), trim_blocks=True
    )
    spec = folder / f"{log.name.partition('.')[0].lstrip('_') or 'log' if log else 'example'}.yaml"
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in {spec: template.render(check=check), folder / "spec.schema.json": schema_text("spec")}.items():
        try:
            with open(path, "x", encoding="utf-8") as file:
                file.write(content)
            print(f"Wrote {path}")
        except FileExistsError:
            print(f"Kept {path}, which was already there")
    print(f"Next: verifier run {folder}")
    return 0
