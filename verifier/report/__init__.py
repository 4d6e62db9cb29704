"""Reports. Each is rendered from the results record, and from nothing else."""
