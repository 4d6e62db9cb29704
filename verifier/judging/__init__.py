"""From two values and a tolerance to a result. The one place that decides a status."""
