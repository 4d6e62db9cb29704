"""Dense, sparse, series and bundle values; dtypes; conversion from and to Python's objects."""
