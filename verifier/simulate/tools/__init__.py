"""Commands that a simulated build finds on its PATH. Each runs alone, with only the standard library."""
