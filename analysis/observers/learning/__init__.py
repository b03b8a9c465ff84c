"""A learned correction to the Gaussian posterior. Only `network` and `training` import PyTorch.

Let ψ(g) = -∇ ln p(g) be the score of images without a signal. A signal s that adds to an image shifts that
distribution, so ln Λ(g | s) = ∫ sᵀ ψ(g - t s) dt, for t from 0 to 1. Gaussian images have ψ(g) = K⁻¹ (g - mean), which
gives the Gaussian posterior. A network learns the remainder of ψ, and then serves for any signal.
"""

from importlib import import_module
from importlib.util import find_spec

from readerlab.core.errors import InputError

INSTALL = 'pip install "readerlab[learned]"'


def can_learn() -> bool:
    """Whether PyTorch is installed. Asking doesn't import it."""
    return find_spec("torch") is not None


def torch_imports() -> bool:
    """Whether it also works. A missing library or driver shows only when it is imported, which takes seconds."""
    return _import_error() is None


def refuse_broken_torch() -> None:
    """Raise, with the cause, if PyTorch is installed but can't be imported."""
    if can_learn() and (error := _import_error()):
        raise InputError(f'method = "learned" needs PyTorch, but `import torch` fails ({error}). Reinstall PyTorch.')


def _import_error() -> Exception | None:
    try:
        import_module("torch")
    except (ImportError, OSError) as error:
        return error
    return None
