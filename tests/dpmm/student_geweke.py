"""Geweke's test of the default model, as in `geweke`: a state and its data come from naive code."""

import numpy as np
from scipy import optimize

from bayesforge_lite.dpmm.families.categorical import new_categorical
from bayesforge_lite.dpmm.student.box_cox import POWER
from bayesforge_lite.dpmm.student.family import EXACT, INTERVAL
from bayesforge_lite.dpmm.student.state import LatentTable, Tries, new_state
from bayesforge_lite.dpmm.tuning import BACKGROUND_SCALE
from tests.dpmm.geweke import WIDTH, N, draw_base, draw_labels, hyperparameter, wishart
from tests.dpmm.partitions import prior_of

DOFS, STRAY_PRIOR, STEP = np.array([2.0, 4.0, 30.0]), 5.0, 2.0
POWERS, POWER_CHANCES = np.array([-0.5, 0.0, 0.5, 1.0, 1.5]), np.array([3, 2, 2, 2, 1]) / 10
CURVES = [(1.0, 1.5, -1.0, 4.0), (-1.0, 2.0, -1.5, 3.0), (1.0, 2.0, -1.0, 5.0)]


def box_cox(value, power, sign, reach, low, high):
    inside = np.clip(sign * value, low, high)
    ratio = 1 + inside / reach
    curved = reach * (np.log(ratio) if power == 0 else (ratio**power - 1) / power)
    return sign * (curved + (sign * value - inside) * ratio ** (power - 1))


def undo_box_cox(latent, *view):
    return optimize.brentq(lambda value: box_cox(value, *view) - latent, -1e12, 1e12)


def draw_state(rng, discount, is_plain):
    """A plain table has no categorical column and no gap, so that far components are skipped."""
    alpha, dof, stray_share = rng.gamma(2.0, 1 / 1.5), rng.choice(DOFS), rng.beta(1, STRAY_PRIOR)
    labels, base = draw_labels(rng, alpha, discount), draw_base(rng, "gaussian")
    is_stray = rng.random(N) < stray_share
    dofs = np.where(is_stray, 1, dof)
    scales = rng.chisquare(dofs) / dofs
    noise = rng.normal(size=(N, WIDTH)) / np.sqrt(scales)[:, None]
    kappa, excess = base.hyperparameters["value"][:2]
    df, latent = base.least_df + excess, BACKGROUND_SCALE * noise
    concentration, codes = hyperparameter(rng, 1.0, 3.0), rng.integers(3, size=(N, 1)) * 1.0
    for cluster in range(labels.max() + 1):
        root = np.linalg.cholesky(np.linalg.inv(wishart(rng, df, np.linalg.inv(df * base.typical))))
        rows = (labels == cluster) & ~is_stray
        latent[rows] = (rng.normal(size=WIDTH) / np.sqrt(kappa) + noise[rows]) @ root.T
        codes[rows, 0] = rng.choice(3, rows.sum(), p=rng.dirichlet([*concentration["value"]] * 3))

    views = [(rng.choice(POWERS, p=POWER_CHANCES), *curve) for curve in CURVES]
    places = np.array([[undo_box_cox(row[j], *views[j]) for j in range(WIDTH)] for row in latent])
    places[:, -1] = np.round(places[:, -1] / STEP) * STEP
    ends = places[:, -1:] + [-STEP / 2, STEP / 2]
    intervals = np.array([(*pair, *pair, WIDTH - 1, False) for pair in ends], INTERVAL)
    interval_of = np.full((N, WIDTH), EXACT, np.int32)
    interval_of[:, -1] = np.arange(N)
    if not is_plain:
        places[[5, 6, 6, 7, 7, 7], [0, 1, 2, 0, 1, 2]] = codes[1] = np.nan
    interval_of[np.isnan(places)] = EXACT
    codes, n_levels = (
        (codes[:, :0].copy(), np.zeros(0, int)) if is_plain else (codes, np.full(1, 3))
    )

    table = LatentTable(places, interval_of, intervals, np.array(views, POWER), codes, n_levels)
    state = new_state(
        table, labels, prior_of(discount, alpha_shape=2.0, alpha_rate=1.5), alpha, rng
    )
    second = new_categorical(codes, n_levels, concentration)._replace(
        slots=state.family.second.slots
    )
    state.family = family = state.family._replace(
        first=state.family.first._replace(base=base), second=second
    )
    family.first.cells.values[:] = latent
    family.rows["scale"], family.rows["is_stray"] = scales, is_stray
    family.tails[0], state.dofs = (dof, stray_share, STRAY_PRIOR), DOFS
    state.powers = state.powers._replace(
        grid=POWERS,
        log_prior=np.log(POWER_CHANCES),
        partners=np.array([[0, 1, -1], [1, 2, 0], [2, -1, -1]]),
        ratios=np.array([[1, -1.0, 0], [1, 0.7, -1], [1, 0, 0]]),
    )
    return state


def statistics(state):
    family, labels, status = state.family, state.partition.labels, state.partition.status[0]
    rows, values, base = family.rows, family.first.cells.values, family.first.base
    together = (labels[:, None] == labels) & ~rows["is_stray"] & ~rows["is_stray"][:, None]
    closeness = together[:, :, None] / (1 + (values[:, None] - values) ** 2)
    recorded = family.first.cells.recorded[:5, -1]
    places = [undo_box_cox(value, *family.views[-1]) for value in values[:5, -1]]
    sign, reach, low, high = np.transpose(CURVES)
    log_bases = np.log(1 + np.clip(sign * family.first.cells.recorded, low, high) / reach)
    found = {
        "Jacobian": np.nansum(log_bases * family.views["power"]),
        "n_components": status["n_clusters"],
        "alpha": status["alpha"],
        "together": np.mean(labels[:, None] == labels),
        "closeness": closeness.mean(),
        "strays": rows["is_stray"].mean(),
        "strays' distance": np.mean(rows["is_stray"] * np.log1p(np.square(values).sum(axis=1))),
        "stray share": family.tails["stray_share"][0],
        "dof": np.log(family.tails["dof"][0]),
        "scales": np.log(rows["scale"]).mean(),
        "scales' spread": np.abs(np.log(rows["scale"])).mean(),
        "missing cells": closeness[[5, 6, 7], :5, [0, 1, 2]].mean(),
        "missing cells' size": np.log1p(values[[5, 6, 7], [0, 1, 2]] ** 2).mean(),
        "rounded cells": np.mean((places - recorded) ** 2),
        "rounded closeness": closeness[:5, :5, -1].mean(),
        "kappa": np.log(base.hyperparameters["value"][0]),
        "typical": np.log(base.typical.diagonal()).mean(),
        "concentration": np.log(family.second.base["value"][0]),
    }
    return found | {f"power {j}": power for j, power in enumerate(family.views["power"])}


def z_scores(discount=0.0, is_plain=False, replicates=1500, plant=None, n_held=0):
    """By statistic. `plant` spoils each state before it moves. Held rows rule out splits."""
    rng, changes = np.random.default_rng(3), []
    for _ in range(replicates):
        state = draw_state(rng, discount, is_plain)
        before = statistics(state)
        if plant:
            plant(state)
        state.family.rows["is_held"][:n_held] = True
        held = state.partition.labels[:n_held].copy()
        for _ in range(10):
            state.scan(Tries(0 if n_held else 3, 12))
        assert np.array_equal(state.partition.labels[:n_held], held)
        changes.append(np.subtract([*statistics(state).values()], [*before.values()]))
    errors = np.maximum(np.std(changes, axis=0) / np.sqrt(replicates), 1e-12)
    return dict(zip(before, np.abs(np.mean(changes, axis=0)) / errors, strict=True))
