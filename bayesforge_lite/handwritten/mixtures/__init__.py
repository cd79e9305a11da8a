"""What a hand-written mixture gets beyond any other model."""
