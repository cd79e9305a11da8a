"""Names for the sites that the user left unnamed."""

import dis
from collections.abc import Mapping
from itertools import count
from types import FrameType
from typing import Any

from numpyro import handlers
from numpyro.primitives import _PYRO_STACK, Messenger


class ModelArguments(Messenger):
    """While active, lets an unnamed observed site find the data key that it observes."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self.arguments = arguments
        super().__init__()


def is_inside_model() -> bool:
    return bool(_PYRO_STACK)


def observed_name(value: Any) -> str:
    """The data key that holds `value`, else `obs`, `obs_2`, ..., whichever is first free."""
    keys = [
        key
        for handler in _PYRO_STACK
        if isinstance(handler, ModelArguments)
        for key, argument in handler.arguments.items()
        if argument is value
    ]
    for name in [*keys, "obs"]:
        if not is_taken(name):
            return name
    return next(name for n in count(2) if not is_taken(name := f"obs_{n}"))


def assigned_name(caller: FrameType) -> str | None:
    """The variable that receives the call now running in `caller`, read from its bytecode."""
    for instruction in dis.get_instructions(caller.f_code):
        if instruction.offset <= caller.f_lasti or instruction.opname in ("CALL", "EXTENDED_ARG"):
            continue
        if instruction.opname in ("STORE_FAST", "STORE_NAME", "STORE_DEREF", "STORE_GLOBAL"):
            return instruction.argval
        # Python 3.13 fuses a store with the load that follows it on the same line.
        return instruction.argval[0] if instruction.opname == "STORE_FAST_LOAD_FAST" else None
    return None


def is_taken(name: str) -> bool:
    """Whether the running model already has a site of this name."""
    return any(
        name in handler.trace for handler in _PYRO_STACK if isinstance(handler, handlers.trace)
    )
