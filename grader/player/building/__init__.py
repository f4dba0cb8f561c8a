"""Compiles submissions. It runs in a sandbox with no GPU or, where that cannot be done ahead, in the player."""
