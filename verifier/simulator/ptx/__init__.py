"""PTX text to typed records."""
