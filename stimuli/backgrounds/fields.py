from readerlab.stimuli.backgrounds.gaussian import GaussianBackground as GaussianBackground  # OLD
