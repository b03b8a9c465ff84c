"""OLD FORM."""

from readerlab.api.observing.context import TaskContext as Setup

Setup.training = lambda self, pairs: self.training_set(pairs)
