"""Reader studies for medical imaging. The commands are the functions of `readerlab.api`.

The project's other top-level folders install as this package's subpackages.
"""

__version__ = "0.2.0"
