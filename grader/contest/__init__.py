"""A contest: its rules, its database and its site. It needs the `serve` extra."""
