"""Model observers set to work on a study's images."""
