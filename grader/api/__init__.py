"""`grade api`: gradings over HTTP, for backends and trainers. It only feeds a queue, and runs nothing itself."""
