"""Calling a user's PyTorch model on NumPy arrays."""

import sys
from collections.abc import Mapping
from typing import Any

from readerlab.core.types import Array


def is_torch_model(target: Any) -> bool:
    """Whether an object is a PyTorch `Module`."""
    # Whoever made such a model has imported PyTorch already, which is slow and optional.
    return "torch" in sys.modules and isinstance(target, sys.modules["torch"].nn.Module)


def is_tensor(value: Any) -> bool:
    """Whether an object is a PyTorch tensor."""
    return "torch" in sys.modules and sys.modules["torch"].is_tensor(value)


def torch_output(model: Any, inputs: Array, options: Mapping[str, Any]) -> Any:
    """Its output in evaluation mode, on the device and in the precision of its weights."""
    torch = sys.modules["torch"]
    tensor = torch.from_numpy(inputs)
    weights = next(model.parameters(), None)
    modes = [(module, module.training) for module in model.modules()]
    try:
        with torch.no_grad():
            return model.eval()(tensor if weights is None else tensor.to(weights), **options)
    finally:
        for module, was_training in modes:
            module.training = was_training
