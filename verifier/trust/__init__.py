"""Checks on the checks: planting faults, measuring a tolerance, and recording goldens."""
