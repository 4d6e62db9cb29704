"""`fuzz`: choosing the examples most likely to break a kernel, and shrinking a failure. It runs nothing itself."""
