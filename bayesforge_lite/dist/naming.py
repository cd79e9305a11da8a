"""Names for the sites that the user left unnamed."""

import dis
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from itertools import count
from types import FrameType
from typing import Any

from numpyro.primitives import Messenger, apply_stack

_RUNNING: "ContextVar[ModelArguments | None]" = ContextVar("running_model", default=None)


class ModelArguments(Messenger):
    """While active, lets an unnamed site find the data key that it observes, and a free name."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self.arguments = arguments
        self.taken: set[str] = set()
        super().__init__()

    def __enter__(self) -> None:
        self._token = _RUNNING.set(self)
        super().__enter__()

    def __exit__(self, *error: Any) -> None:
        _RUNNING.reset(self._token)
        super().__exit__(*error)

    def postprocess_message(self, site: dict[str, Any]) -> None:
        if site["type"] in ("sample", "deterministic", "plate", "param"):
            self.taken.add(site["name"])


class _Roll(dict):
    """A message that asks for nothing. After each handler, NumPyro asks it whether to stop."""

    is_answered = False

    def get(self, key: Any, default: Any = None) -> Any:
        self.is_answered = True
        return super().get(key, default)


def is_inside_model() -> bool:
    """Whether we are running a model, or NumPyro is."""
    if _RUNNING.get():
        return True
    roll = _Roll(type="roll", value=True)
    apply_stack(roll)
    return roll.is_answered


def observed_names(value: Any) -> Iterator[str]:
    """The data keys that hold `value`, then `obs`, `obs_2`, ..."""
    running = _RUNNING.get()
    yield from (key for key, each in running.arguments.items() if each is value) if running else ()
    yield "obs"
    yield from (f"obs_{n}" for n in count(2))


def assigned_name(caller: FrameType) -> str | None:
    """The variable that receives the call now running in `caller`, read from its bytecode."""
    running = ""
    for instruction in dis.get_instructions(caller.f_code):
        if instruction.opname == "EXTENDED_ARG":
            continue
        # Python 3.11 may make a call from the PRECALL before its CALL.
        if instruction.offset <= caller.f_lasti or running == "PRECALL":
            running = instruction.opname
        elif instruction.opname in ("STORE_FAST", "STORE_NAME", "STORE_DEREF", "STORE_GLOBAL"):
            return instruction.argval
        else:  # Python 3.13 fuses a store with the load that follows it on the same line
            return instruction.argval[0] if instruction.opname == "STORE_FAST_LOAD_FAST" else None
    return None


def is_taken(name: str) -> bool:
    """Whether the model that we are running already has a site of this name."""
    running = _RUNNING.get()
    return running is not None and name in running.taken
