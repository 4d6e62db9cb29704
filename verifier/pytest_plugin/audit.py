"""`pytest --verifier-audit`: watch a suite's own comparisons."""
