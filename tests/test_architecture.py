"""The package against the table of imports in docs/architecture.md."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "bayesforge_lite"


def allowed_imports():
    rows = re.findall(
        r"^\| `(\w+)` \|.*\|(.*)\|$", (ROOT / "docs/architecture.md").read_text("utf-8"), re.M
    )
    return {place: set(re.findall(r"`(\w+)`", imports)) for place, imports in rows}


def imported_modules(node):
    """Dotted names imported anywhere under `node`, but for those that only type checkers see."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, "numba's cache follows absolute imports only"
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported_modules(child)


def imports_by_file():
    return {
        path.relative_to(PACKAGE): set(imported_modules(ast.parse(path.read_text("utf-8"))))
        for path in PACKAGE.rglob("*.py")
    }


def test_each_place_imports_only_what_the_page_allows():
    allowed, places = allowed_imports(), set()
    for path, modules in imports_by_file().items():
        place = path.parts[0].removesuffix(".py")
        if place not in ("__init__", "version"):
            places.add(place)
            ours = {name.split(".")[1] for name in modules if name.startswith("bayesforge_lite.")}
            assert ours - {place} <= allowed[place], path
    assert places == allowed.keys()


def test_one_module_imports_arviz():
    importers = [
        path.as_posix()
        for path, modules in imports_by_file().items()
        if any(name.startswith("arviz") for name in modules)
    ]
    assert importers == ["results/arviz_bridge.py"]
