"""A learned correction to the Gaussian posterior. Only `network` and `training` import PyTorch."""
