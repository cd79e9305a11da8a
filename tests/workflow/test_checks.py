"""Each predictive check draws the numbers that it claims to."""

import numpy as np
import pandas as pd
import pytest

from bayesforge_lite import bf
from bayesforge_lite.data import profile
from bayesforge_lite.results.replicates import STATISTICS

pytestmark = pytest.mark.slow
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "weight": RNG.normal(70, 10, 80),
        "sex": RNG.choice(["$f", "<m>"], 80),
        "site": np.arange(80) % 3,
    }
)
TABLE["visits"] = RNG.poisson(np.exp(1 + 0.04 * (TABLE.weight - 70) + 0.5 * (TABLE.sex == "<m>")))
KEPT = TABLE[1:]


@pytest.fixture(scope="module")
def m():
    m = bf(rand_seed=False)
    m.data(TABLE.assign(visits=np.r_[999, TABLE.visits[1:]]))
    m.scale("weight")
    m.index("sex")

    def model(weight, index_sex, visits):
        level, slope = m.dist.normal(0, 3, shape=2, name="level"), m.dist.normal(0, 1, name="slope")
        m.dist.poisson(np.e ** (level[index_sex] + slope * weight), obs=visits, mask=visits < 999)

    m.fit(model, progress_bar=False)
    return m


def line(ax, label):
    return next(each for each in ax.lines if each.get_label() == label)


def test_each_statistic_is_of_the_rows_that_count(m):
    y = KEPT.visits
    expected = [
        y.mean(),
        y.median(),
        y.std(),
        y.var(),
        y.min(),
        y.max(),
        y.quantile(0.25),
        y.quantile(0.75),
    ]
    expected += [((y - y.mean()) ** 3).mean() / y.std(ddof=0) ** 3, (y == 0).sum(), (y > 0).sum()]
    for stat, value in zip([*STATISTICS, np.ptp], [*expected, np.ptp(y)], strict=True):
        ax = m.diag.ppc_stat(stat, samples=50)[1]
        assert line(ax, "observed").get_xdata()[0] == pytest.approx(value)
        assert sum(bar.get_height() for bar in ax.patches) == 50


@pytest.mark.parametrize(
    ("group", "column"),
    [("index_sex", "sex"), ("sex", "sex"), ("site", "site"), (TABLE.site, "site")],
)
def test_groups_come_from_arguments_columns_or_arrays(m, group, column):
    figure, ax = m.diag.ppc_stat("mean", group=group, samples=50)
    means = KEPT.groupby(column).visits.mean()
    assert [each.get_text() for each in ax.get_yticklabels()] == list(map(str, means.index))
    np.testing.assert_allclose(line(ax, "observed").get_xdata(), means)
    figure.canvas.draw()


def test_intervals_are_the_replicates_quantiles_along_raw_units(m):
    ax = m.diag.ppc_intervals("weight", prob_outer=0.8, samples=50, seed=1)[1]
    np.testing.assert_allclose(line(ax, "observed").get_xydata(), KEPT[["weight", "visits"]])
    replicates = m.sample(samples=50, seed=1)["visits"][:, 1:]
    drawn = np.array(ax.collections[0].get_segments())[..., 1]
    np.testing.assert_allclose(drawn, np.quantile(replicates, [0.1, 0.9], axis=0).T)
    axes = m.diag.ppc_intervals(group="site", samples=50)[1]
    assert [len(line(ax, "observed").get_xdata()) for ax in axes] == [26, 27, 26]


def test_counts_and_errors(m):
    seen = np.bincount(KEPT.visits)
    for check, heights in ((m.diag.ppc_bars, seen), (m.diag.ppc_rootogram, np.sqrt(seen))):
        bars = check(samples=50)[1].patches
        np.testing.assert_allclose([bar.get_height() for bar in bars][: len(seen)], heights)
    errors = m.diag.ppc_error_scatter(samples=50, seed=1)[1].lines[0].get_ydata()
    np.testing.assert_allclose(
        errors, KEPT.visits - m.sample(samples=50, seed=1)["visits"][:, 1:].mean(axis=0)
    )
    drawn = m.diag.influence()[1].collections[0].get_offsets()[:, 1]
    np.testing.assert_allclose(drawn, m.diag.loo(pointwise=True)["pareto_k"])


def test_the_curve_is_the_expected_value(m):
    ax = m.diag.plot_regression("weight", group="sex", samples=4000)[1]
    for number, sex in enumerate(["$f", "<m>"]):
        x, y = line(ax, f"sex {sex}").get_data()
        z = (x - TABLE.weight.mean()) / TABLE.weight.std()
        rates = np.exp(m.posteriors["level"][:, number, None] + m.posteriors["slope"][:, None] * z)
        np.testing.assert_allclose(y, rates.mean(axis=0))
    assert m.diag.plot_regression("weight")[1].get_title() == f"At sex = {KEPT.sex.mode()[0]}"


def test_a_square_moves_with_its_predictor_and_other_columns_are_held():
    x, group = np.tile(np.linspace(-1, 1, 8), 5), np.repeat(np.arange(5), 8)
    rows, held = profile.along({"x": x, "square": x**2, "group": group, "z": group / 2}, "x")
    np.testing.assert_allclose(rows["square"], rows["x"] ** 2, atol=0.03)
    assert held == {"group": 0, "z": 1}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.ppc_stat("mode"), "one of"),
        (lambda d: d.ppc_stat(group="sitee", samples=50), "Did you mean 'site'"),
        (lambda d: d.ppc_stat(group=[0, 1], samples=50), "80 fitted rows"),
        (lambda d: d.ppc_bars(var_name="y", samples=50), r"\['visits'\]"),
        (lambda d: d.ppc_intervals(prob=50), "between 0 and 1"),
        (lambda d: d.plot_regression("site"), "not a predictor"),
    ],
)
def test_mistakes_are_named(m, call, message):
    with pytest.raises(ValueError, match=message):
        call(m.diag)


def test_a_table_sorted_since_the_fit_is_not_matched_to_it(m, monkeypatch):
    monkeypatch.setattr(m, "df", m.df.sort_values("weight"))
    with pytest.raises(ValueError, match="no longer holds the fitted rows"):
        m.diag.ppc_stat(group="site", samples=50)
