"""One record from the records of all shards."""

import time

from verifier.model.errors import UsageError
from verifier.model.wording import listing
from verifier.report import record as records
from verifier.report.record import Record


def _refuse_misfits(shards: list[tuple[str, Record]]) -> None:
    first_name, first = shards[0]
    holders: dict[int, str] = {}
    for name, record in shards:
        if not record["complete"]:
            raise UsageError(f"{name} holds an incomplete run. Run that shard again.")
        if not record["shard"]:
            raise UsageError(f"{name} is not a shard: it was run without --shard.")
        if (
            any(record["shard"][key] != first["shard"][key] for key in ("count", "plan"))
            or record["command"] != first["command"]
        ):
            raise UsageError(
                f"{name} and {first_name} are shards of different case lists. "
                "Give every shard the same specs, options and N, from the same folder."
            )
        if (index := record["shard"]["index"]) in holders:
            raise UsageError(f"shard {index} is repeated: it is in {holders[index]} and in {name}.")
        holders[index] = name
    if missing := [index for index in range(1, first["shard"]["count"] + 1) if index not in holders]:
        raise UsageError(
            f"shard {listing(missing)} of {first['shard']['count']} is missing. Name every shard's folder."
        )


def merge(shards: list[tuple[str, Record]]) -> Record:
    _refuse_misfits(shards)
    parts = sorted((record for _, record in shards), key=lambda record: record["shard"]["index"])
    cases = sorted((case for record in parts for case in record["cases"]), key=lambda case: case["position"])
    if [case["position"] for case in cases] != list(range(parts[0]["shard"]["cases"])):
        raise UsageError("the shards together do not hold each case once. Run them again, with the same specs.")
    names = dict.fromkeys(name for record in parts for name in record["environment"])
    interrupted = any(record["interrupted"] for record in parts)
    return records.build(cases, parts[0]["command"], time.time(), parts[0]["options"], None, interrupted) | {
        "started": min(record["started"] for record in parts),
        "seconds": max(record["seconds"] for record in parts),
        "environment": {
            name: " / ".join(dict.fromkeys(record["environment"].get(name, "none") for record in parts))
            for name in names
        },
    }
