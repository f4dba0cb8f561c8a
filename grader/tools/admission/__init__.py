"""Tests that a problem must pass before it opens. `referee/` runs in a referee; the rest never imports torch."""
