"""The engines. NumPy does everything, C what `declared.py` lists, and the GPU one band over dense floats."""
