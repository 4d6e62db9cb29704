"""`verifier init`."""

import argparse
import json
import os
import re
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

from verifier.arrays.values import Series, stored_values
from verifier.cli.log_watch import watched
from verifier.model.errors import UsageError
from verifier.model.wording import flow_yaml
from verifier.report.text import for_terminal
from verifier.spec.schema import schema_text

MOST_INLINE = 1000  # values; more go to a file beside the spec
# These differ from run to run. An energy or a residual that moves by a percent is wrong.
_OF_A_TRAINING = re.compile(
    r"(?i)(?:^|[ _/-])(?:\w*loss|ppl|perplexity|acc(?:uracy)?|reward|auc|f1|bleu|m?iou|map|ndcg)(?![a-z])"
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", default="specs", type=Path, metavar="DIR", help="where to write it (default specs)"
    )
    parser.add_argument("--log", type=Path, metavar="FILE", help="check this log against the values that it has now")
    parser.add_argument("--metric", help="the log's metric (default: its loss, residual, energy or score)")


class Starter(NamedTuple):
    """A check, as the YAML of each key."""

    name: str
    actual: str
    expected: str
    is_training: bool
    golden: str | None  # the JSON of the file that `expected` names


def _check_for(log: Path, spec: Path, metric: str | None) -> Starter:
    reading = watched(log, metric)
    assert reading.entry
    source, stored = {"log": os.path.relpath(log, spec.parent), **reading.keys}, stored_values(reading.entry)
    name, values = reading.keys.get("metric", log.stem), stored.whole()
    if not np.isfinite(values).all():
        raise UsageError(
            f"`{name}` in {log} is NaN or infinite somewhere, so it is no reference. Use a healthy run, or --metric."
        )
    if (end := stored.traits.remainder.early_end) and end.is_crash:
        raise UsageError(f"{end.sign}, so it is no reference.", hint="Use a healthy run.")
    steps = reading.entry.steps.tolist() if isinstance(reading.entry, Series) else None
    points = values.tolist() if steps is None else dict(zip(steps, values.tolist(), strict=True))
    golden = json.dumps(points, indent=1) + "\n" if len(points) > MOST_INLINE else None
    expected = _golden_of(spec).name if golden else points if steps is None else {"values": points}
    is_training = len(points) > 1 and bool(_OF_A_TRAINING.search(name))
    return Starter(flow_yaml(name), flow_yaml(source), flow_yaml(expected), is_training, golden)


def _golden_of(spec: Path) -> Path:
    return spec.with_suffix(".golden.json")


def main(arguments: argparse.Namespace) -> int:
    folder, log = arguments.folder, arguments.log
    if folder.is_file():
        raise UsageError(
            f"{folder} is a file, and DIR is where the spec goes. To check a log, use `verifier init --log {folder}`."
        )
    if arguments.metric and not log:
        raise UsageError("--metric needs --log.")
    template = jinja2.Template(
        files("verifier.templates").joinpath("starter.yaml.j2").read_text("utf-8"), trim_blocks=True
    )
    spec = folder / f"{log.name.partition('.')[0].lstrip('_') or 'log' if log else 'example'}.yaml"
    check = _check_for(log, spec, arguments.metric) if log else None
    contents = {spec: template.render(check=check), folder / "spec.schema.json": schema_text("spec")}
    if check and check.golden and not spec.exists():
        contents[_golden_of(spec)] = check.golden
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in contents.items():
        try:
            with open(path, "x", encoding="utf-8") as file:
                file.write(content)
            print(for_terminal(f"Wrote {path}"))
        except FileExistsError:
            print(for_terminal(f"Kept {path}, which was already there"))
    print(for_terminal(f"Next: verifier run {folder}"))
    return 0
