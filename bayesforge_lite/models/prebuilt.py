"""What the prebuilt models share: `m.models.x.fit(X, ...)` is `m.fit(m.models.x)` in one line."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from bayesforge_lite.chains import RunOptions
from bayesforge_lite.results.fit import Fit

Result = TypeVar("Result", bound=Fit)


class PrebuiltModel(ABC, Generic[Result]):
    """A model with a sampler of its own.

    A subclass gives `fit` its real signature and documentation, and hands everything to
    `_submit`. The `bf` object checks the option names against `sample` and calls it.
    """

    def __init__(self, submit: Callable[["PrebuiltModel", dict[str, Any], dict[str, Any]], Any]):
        self._workbench_fit = submit

    @staticmethod
    @abstractmethod
    def sample(run: RunOptions, data: Any) -> Result:
        """Fit the model. A subclass adds its options as keywords with defaults."""

    def _submit(self, data: Any, options: dict[str, Any], run_options: dict[str, Any]) -> Result:
        """Fit through the `bf` object, which keeps the result and warns of any problem."""
        return self._workbench_fit(self, {"data": data, **options}, run_options)
