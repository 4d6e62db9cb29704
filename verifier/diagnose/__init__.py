"""Why a comparison failed: findings, plots and the tolerance that would pass. No I/O and no YAML."""
