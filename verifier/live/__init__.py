"""Calling the user's code under guard, the same way on the CPU and on a GPU."""
