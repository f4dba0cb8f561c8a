"""A leaderboard, made from signed records alone."""
