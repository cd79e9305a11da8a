"""The error for a name that one of our namespaces lacks, as a BayesForge script may ask for."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from bayesforge_lite.data.arguments import suggestion


def no_such_name(path: str, name: str, known: Iterable[str]) -> AttributeError:
    hint = suggestion(name, [each for each in known if not each.startswith("_")])
    return AttributeError(
        f"bayesforge_lite has no {path}.{name}. {hint}{' ' * bool(hint)}Some of BayesForge's names "
        "are not here: see 'Differences from BayesForge' in the manual (docs/differences.md)."
    )


class Namespace:
    """An object that users reach as `_path`."""

    _path = "m"

    if not TYPE_CHECKING:  # or every misspelling would pass the type checker

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_") or hasattr(type(self), name):
                return object.__getattribute__(self, name)  # a property's own error stays its own
            raise no_such_name(self._path, name, dir(self))
