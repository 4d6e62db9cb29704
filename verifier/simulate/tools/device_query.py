"""Stands in for `__nvcc_device_query`, which prints the GPU's architecture."""

import json
import os

if __name__ == "__main__":
    print(json.loads(os.environ.get("VERIFIER_SIMULATE_CARD", "{}")).get("sm", 80), end="")
