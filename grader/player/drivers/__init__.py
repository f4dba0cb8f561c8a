"""Source that is handed to the sandbox as text. Of the grader, it can import only what the player has imported."""
