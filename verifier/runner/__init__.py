"""Running cases: the parent's side (session, workers, commands) and the worker's (execute, judge)."""
