"""Where tensors lie: in the arena, between guard bands, and in what the referee reserves."""
