"""CI's Julia has no CondaPkg, so nothing else would notice a stale `CondaPkg.toml`."""

import tomllib

from tests.julia.launch import BRIDGE


def test_julias_own_python_can_take_this_checkout():
    wanted = tomllib.loads((BRIDGE / "CondaPkg.toml").read_text("utf-8"))
    ((name, source),) = wanted["pip"]["deps"].items()
    checkout = BRIDGE / source["version"].removeprefix("@ ")
    project = tomllib.loads((checkout / "pyproject.toml").read_text("utf-8"))["project"]
    assert name == project["name"]
    assert project["requires-python"] in wanted["deps"]["python"].split(",")
