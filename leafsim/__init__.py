"""Price a used car, and show why."""

from importlib import import_module
from typing import Any

_EXPORT_MODULES = {"LeafSim": "similarity", "Market": "markets", "Valuation": "pricing", "LeafSimError": "errors"}
__all__ = list(_EXPORT_MODULES)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `leafsim --help` does not import pandas.
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module 'leafsim' has no attribute {name!r}")
    return getattr(import_module(f"leafsim.{_EXPORT_MODULES[name]}"), name)
