"""Shows results to people: tables, plots, CSV and traces. Whatever a submission wrote stays text."""
