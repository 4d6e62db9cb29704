"""One record from the records of all shards."""

import time
from dataclasses import replace

from verifier.model.errors import UsageError
from verifier.model.wording import listing
from verifier.report.record import Record, Shard, build


def _shard_of(name: str, record: Record) -> Shard:
    if not record.complete:
        raise UsageError(f"{name} holds an incomplete run. Run that shard again.")
    if not record.shard:
        raise UsageError(f"{name} is not a shard: it was run without --shard.")
    return record.shard


def _in_order(named: list[tuple[str, Record]]) -> list[Record]:
    """Each shard of one run, once."""
    first_name, first_record = named[0]
    first = _shard_of(first_name, first_record)
    holders: dict[int, tuple[str, Record]] = {}
    texts: dict[str, tuple[str, str]] = {}  # each spec's digest, and the first shard that gave one
    for name, record in named:
        shard = _shard_of(name, record)
        if (shard.count, shard.plan, record.command) != (first.count, first.plan, first_record.command):
            raise UsageError(
                f"{name} and {first_name} are shards of different case lists.",
                hint="Give every shard the same specs, options and N, from the same folder.",
            )
        for spec, digest in shard.specs.items():
            known, holder = texts.setdefault(spec, (digest, name))
            if digest != known:
                raise UsageError(
                    f"{name} and {holder} ran different text of {spec}, or of a file that it includes.",
                    hint="Run every shard from the same commit.",
                )
        if shard.index in holders:
            raise UsageError(f"shard {shard.index} is repeated: it is in {holders[shard.index][0]} and in {name}.")
        holders[shard.index] = name, record
    if missing := [index for index in range(1, first.count + 1) if index not in holders]:
        raise UsageError(f"shard {listing(missing)} of {first.count} is missing. Name every shard's folder.")
    return [holders[index][1] for index in sorted(holders)]


def merge(named: list[tuple[str, Record]]) -> Record:
    parts = _in_order(named)
    cases = sorted((case for part in parts for case in part.cases), key=lambda case: case.position)
    if [case.position for case in cases] != list(range(_shard_of(*named[0]).cases)):
        raise UsageError("the shards together do not hold each case once. Run them again, with the same specs.")
    names = dict.fromkeys(name for part in parts for name in part.environment)
    commits = {part.commit for part in parts}
    return replace(
        build(cases, parts[0].command, time.time(), parts[0].options),
        interrupted=any(part.interrupted for part in parts),
        started=min(part.started for part in parts),
        commit=parts[0].commit if len(commits) == 1 else None,
        dirty=any(part.dirty for part in parts),
        seconds=max(part.seconds for part in parts),
        environment={
            name: " / ".join(dict.fromkeys(part.environment.get(name, "none") for part in parts)) for name in names
        },
    )
