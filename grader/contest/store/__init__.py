"""A contest's folder: its settings, its copies of the problems, and its database."""
