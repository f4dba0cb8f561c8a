"""What a contest's site and `grade api` share. It needs the `serve` extra."""
