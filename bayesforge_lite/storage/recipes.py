"""The attribute `recipe`: how `m.df` was scaled and indexed for the fit."""

from typing import Any

from bayesforge_lite.data.recipe import Recipe
from bayesforge_lite.storage.values import is_data


def write(recipe: Recipe | None) -> dict[str, Any] | None:
    if recipe is None:
        return None
    return {
        "scales": recipe.scales,
        # `m.transform` also matches a level by its text.
        "levels": {
            name: [level if is_data(level) else str(level) for level in levels]
            for name, levels in recipe.levels.items()
        },
        "edited": recipe.edited,
        "columns": recipe.columns,
        "axes": recipe.axes,
    }


def read(saved: dict[str, Any] | None) -> Recipe | None:
    if saved is None:
        return None
    return Recipe(
        saved["scales"], saved["levels"], saved["edited"], saved["columns"], saved["axes"]
    )
