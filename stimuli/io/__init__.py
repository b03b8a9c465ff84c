"""Users' image files in, and exported ones out."""
