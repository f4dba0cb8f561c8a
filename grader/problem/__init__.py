"""What the clerk knows of a problem, without torch and without running any of its code."""
