"""OLD FORM."""

from readerlab.analysis.fitting.fitted_observer import FittedObserver as FittedObserver
from readerlab.analysis.fitting.template_regression import TemplateRegression as TemplateRegression
