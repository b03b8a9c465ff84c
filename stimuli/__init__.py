"""Images: backgrounds, signals, noise and their statistics, image files and display mapping."""
