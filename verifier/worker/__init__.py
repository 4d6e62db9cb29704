"""One case, in a worker process: obtain its values, and do with them what the mode asks."""
