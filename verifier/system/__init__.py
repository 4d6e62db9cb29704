"""This machine: files, the shell, hardware and installed plugins."""
