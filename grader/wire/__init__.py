"""What passes between processes: the channel, the typed messages on it, and archives of files."""
