"""`grade debug`: the user's own submission and the problem, unconfined, in the command's own process."""
