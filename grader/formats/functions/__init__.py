"""A problem that is two importable functions and a list of sizes."""
