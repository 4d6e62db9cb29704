"""Many runs' reports, read as one history: `runs` finds them, `series` regroups them by case, and `labels` judges."""
