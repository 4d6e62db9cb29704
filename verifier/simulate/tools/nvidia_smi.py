"""Stands in for `nvidia-smi`, as far as builds and scripts use it to learn about the GPU."""

import argparse
import json
import os
import sys
import uuid

UUID = f"GPU-{uuid.UUID(bytes=b'verifiersimulate')}"  # as native/device.h has it
DRIVER_VERSION, CUDA_VERSION = "580.00", "13.0"


def _fields() -> dict[str, str]:
    card = json.loads(os.environ["VERIFIER_SIMULATE_CARD"])
    name, memory = f"Simulated {card['name'].capitalize()}", f"{card['memory'] >> 20} MiB"
    return {
        **dict.fromkeys(("name", "gpu_name"), name),
        **dict.fromkeys(("uuid", "gpu_uuid"), UUID),
        **dict.fromkeys(("pci.bus_id", "gpu_bus_id"), "00000000:00:00.0"),
        **dict.fromkeys(("memory.total", "memory.free"), memory),
        **dict.fromkeys(("clocks.sm", "clocks.current.sm", "clocks.max.sm"), f"{card['clock_khz'] // 1000} MHz"),
        **dict.fromkeys(("clocks.mem", "clocks.max.memory"), f"{card['memory_clock_khz'] // 1000} MHz"),
        "compute_cap": f"{card['sm'] // 10}.{card['sm'] % 10}",
        "driver_version": DRIVER_VERSION,
        "index": "0",
        "count": "1",
        "memory.used": "0 MiB",
        "utilization.gpu": "0 %",
    }


def _query(names: list[str], form: list[str]) -> None:
    cells = [_fields().get(name, "[N/A]").rpartition(" ") for name in names]
    units = [unit if unit in ("MiB", "MHz", "%") else "" for _, _, unit in cells]
    if "noheader" not in form:
        print(", ".join(f"{name} [{unit}]" if unit else name for name, unit in zip(names, units, strict=True)))
    bare = "nounits" in form
    print(", ".join(cell[0] if unit and bare else "".join(cell) for cell, unit in zip(cells, units, strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser("nvidia-smi", description="The simulated GPU of `verifier simulate`.")
    parser.add_argument("-L", "--list-gpus", action="store_true")
    parser.add_argument("-i", "--id", choices=("0", UUID))
    parser.add_argument("--query-gpu")
    parser.add_argument("--format", default="csv")
    arguments, fields = parser.parse_args(), _fields()
    if arguments.query_gpu:
        _query(arguments.query_gpu.replace(" ", "").split(","), arguments.format.replace(" ", "").split(","))
        return 0
    if not arguments.list_gpus:
        print(f"NVIDIA-SMI {DRIVER_VERSION}    Driver Version: {DRIVER_VERSION}    CUDA Version: {CUDA_VERSION}")
    print(f"GPU 0: {fields['name']} (UUID: {UUID})")
    return 0


if __name__ == "__main__":
    sys.exit(main())
