"""Random backgrounds, with their statistics."""
