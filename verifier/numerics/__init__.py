"""Aligning values, judging them, and the engines that scan them. No I/O and no YAML."""
