"""What the static board and a contest's site share: the templates of a board's rows, and the static files."""
