"""The strict checks, which every format gets besides its own rule."""
