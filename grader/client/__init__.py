"""What talks to a server. It needs no extra, and runs on any system."""
