"""What this machine has: its GPUs, and the folders in which the grader keeps a user's files."""
