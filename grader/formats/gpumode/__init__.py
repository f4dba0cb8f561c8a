"""GPU MODE problems: a folder with a task.yml."""
