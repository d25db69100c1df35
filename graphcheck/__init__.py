"""Find out which TensorFlow releases run a model, and re-export it for yours."""

from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["GraphcheckError", "__version__", "compare", "explain", "inspect", "reexport"]

if TYPE_CHECKING:
    from graphcheck.api import compare, explain, inspect, reexport
    from graphcheck.errors import GraphcheckError
else:
    # Hidden from type checkers, which would otherwise accept any misspelled name.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'graphcheck' has no attribute {name!r}")
        from graphcheck import api, errors

        return getattr(errors if name == "GraphcheckError" else api, name)

    def __dir__():
        return sorted({*globals(), *__all__})
