"""The `grade` command. Each module imports what is slow only once its command runs."""
