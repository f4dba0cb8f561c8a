"""A contest: its rules, its database and its site. All but `client` needs the `serve` extra."""
