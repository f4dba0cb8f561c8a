"""What a contest has a referee do. Nothing here runs in the server."""
