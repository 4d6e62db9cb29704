"""From YAML to cases: parse with positions, read by field type, validate, then expand each check."""
