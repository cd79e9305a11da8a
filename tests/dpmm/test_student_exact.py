"""The default model's moves leave its posterior invariant, and the test notices planted errors."""

import pytest

from tests.dpmm.faults import run_with_faults
from tests.dpmm.geweke import N
from tests.dpmm.student_geweke import z_scores
from tests.monte_carlo import Z_LIMIT

slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("discount", "is_plain", "replicates"),
    [
        (0.0, False, 800),
        pytest.param(0.0, True, 4000, marks=slow),
        pytest.param(0.4, False, 4000, marks=slow),
        pytest.param(-1.0, False, 4000, marks=slow),
    ],
)
def test_the_whole_sampler_keeps_the_joint_distribution(discount, is_plain, replicates):
    scores = z_scores(discount, is_plain, replicates)
    assert max(scores.values()) < Z_LIMIT, scores


def test_held_rows_stay_and_keep_the_joint_distribution():
    scores = z_scores(replicates=600, n_held=N // 2)
    assert max(scores.values()) < Z_LIMIT, scores


@slow
def test_wrong_priors_and_intervals_are_noticed():
    def plant(state):
        state.powers.log_prior[:] += 3 * state.powers.grid
        state.family.tails["stray_prior"] *= 2
        state.family.intervals["upper"] += 0.5

    scores = z_scores(replicates=500, plant=plant)
    noticed = ["power 0", "stray share", "rounded cells"]
    assert min(scores[name] for name in noticed) > Z_LIMIT, scores


# Each set spoils different statistics, so one faulty copy of the package serves for it.
FAULTS = {
    "powers and tails": (
        [
            ("moves/powers.py", "log_ratio += change", "log_ratio += 0.5 * change"),
            (
                "moves/student_rows.py",
                "constants[0, seen] + (old",
                "(new - old) / 50 + constants[0, seen] + (old",
            ),
        ],
        ["Jacobian", "dof"],
    ),
    "labels and scales": (
        [
            ("moves/student_labels.py", "seats * stray_share", "stray_share"),
            ("moves/student_rows.py", "(dof + width - len(missing)) / 2", "(dof + width) / 2"),
        ],
        ["strays", "scales"],
    ),
}


@slow
@pytest.mark.parametrize("name", FAULTS)
def test_errors_planted_in_the_source_are_noticed(tmp_path, name):
    faults, noticed = FAULTS[name]
    code = "from tests.dpmm.student_geweke import z_scores\nscores = z_scores()"
    scores = run_with_faults(faults, code, tmp_path)
    assert min(scores[name] for name in noticed) > Z_LIMIT, scores
