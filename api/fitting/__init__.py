"""A study's images and responses, made ready for fitting."""
