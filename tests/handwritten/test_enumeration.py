"""Small random models with discrete unknowns, beside a sum over all their values in NumPy."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest
from numpyro import handlers
from scipy import special, stats

from bayesforge_lite.handwritten import discrete
from bayesforge_lite.handwritten.density import trace_target
from bayesforge_lite.handwritten.sites import Model
from bayesforge_lite.run.diagnostics import mcse_mean
from tests.monte_carlo import Z_LIMIT

DRAWS = 4000


class RandomModel:
    """A switch, a label for each row, a level and some effects, each written in a random way."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.rows, self.width, self.n_effects = rng.integers(2, 4, 3).tolist()
        self.switches = np.arange(rng.integers(2, 4)) + rng.choice([0, 4])
        self.shares = rng.dirichlet(np.full(rng.integers(2, 4), 5.0), len(self.switches))
        self.form = rng.choice(["plates", "plate and event", "shape", "shape and event"])
        if self.form == "shape":
            self.width = 5 - self.rows  # only a plate tells two axes of one length apart
        self.centres = rng.normal(size=(self.shares.shape[1], self.width))
        self.y = rng.normal(size=(self.rows, self.width))
        self.effects_form = rng.choice(["plate", "shape", "event"])
        self.mask = rng.random((self.rows, rng.choice([1, self.width]))) < rng.choice([0.7, 1])
        self.power, self.prefix = rng.choice([1, 0.5]), rng.choice(["", "part/"])
        self.sd, self.holds_sd = rng.uniform(0.7, 1.5), rng.random() < 0.5

    def written(self, m):
        def model(y):
            level = m.dist.normal(0, 1)
            sd = m.dist.exponential(1, name="sd") if self.holds_sd else self.sd
            switch = m.dist.discrete_uniform(int(self.switches[0]), int(self.switches[-1]))
            spread = 1.0 + switch - self.switches[0]
            if self.effects_form == "plate":
                with m.dist.plate("some", self.n_effects):
                    m.dist.normal(0, spread, name="effects")
            else:
                event = self.effects_form == "event"
                m.dist.normal(0, spread, shape=self.n_effects, event=event, name="effects")
            shares = jnp.asarray(self.shares)[switch - self.switches[0]]
            label = self._labels(m, shares)
            m.dist.track("total", label.sum() + switch)
            mean = m.dist.track("mean", level + jnp.asarray(self.centres)[label])
            with handlers.scale(scale=self.power):
                self._observe(m, mean, sd, y)

        held = handlers.condition(model, {"sd": self.sd})
        return handlers.scope(held, self.prefix, divider="")

    def _labels(self, m, shares):
        if "shape" in self.form:
            return m.dist.categorical(shares, shape=self.rows, name="label")
        with m.dist.plate("rows", self.rows, dim=-2 if self.form == "plates" else -1):
            return m.dist.categorical(shares, name="label").ravel()

    def _observe(self, m, mean, sd, y):
        site = {"obs": y, "name": "y", "mask": self.mask, "event": "event" in self.form}
        if self.form == "plates":
            with m.dist.plate("rows", self.rows, dim=-2), m.dist.plate("columns", self.width):
                m.dist.normal(mean, sd, **site)
        elif self.form == "plate and event":
            with m.dist.plate("rows", self.rows):
                m.dist.normal(mean, sd, **site)
        else:
            m.dist.normal(mean, sd, **site)

    def states(self):
        """Every switch with every labelling."""
        labels = [range(len(self.centres))] * self.rows
        table = np.array(list(itertools.product(self.switches, *labels)))
        return table[:, 0], table[:, 1:]

    def log_likelihood(self, level):
        """With the prior of the discrete unknowns, for each of their states."""
        switch, labels = self.states()
        prior = np.log(self.shares[switch[:, None] - self.switches[0], labels]).sum(axis=1)
        cells = stats.norm.logpdf(self.y, level + self.centres[labels], self.sd) * self.mask
        return prior - np.log(len(self.switches)) + self.power * cells.sum(axis=(1, 2))

    def log_joint(self, level, effects):
        spread = 1.0 + self.states()[0] - self.switches[0]
        prior = stats.norm.logpdf(level) + stats.norm.logpdf(effects, 0, spread[:, None]).sum(
            axis=1
        )
        return prior - self.sd * self.holds_sd + self.log_likelihood(level)


def assert_means(draws, exact, error):
    assert np.abs((draws.mean(axis=0) - exact) / (error + 1e-9)).max() < Z_LIMIT


def seeds(quick, count):
    return [*range(quick), *(pytest.param(n, marks=pytest.mark.slow) for n in range(quick, count))]


@pytest.mark.parametrize("seed", seeds(2, 14))
def test_the_density_the_draws_and_the_tracked_values_are_those_of_the_sum(m, seed):
    case, rng = RandomModel(seed), np.random.default_rng(seed)
    target = trace_target(Model(case.written(m), {"y": case.y}))
    points = rng.normal(size=(3, case.n_effects + 1))  # the effects, then the level
    found, mismatches = target.at_each(lambda out: (out.log_density, out.mismatches), points)
    exact = [special.logsumexp(case.log_joint(each[-1], each[:-1])) for each in points]
    np.testing.assert_allclose(found, exact)
    assert not np.any(list(mismatches.values()))

    level, effects = points[0, -1], points[0, :-1]
    known = {"level": np.full((1, DRAWS), level), "effects": np.tile(effects, (1, DRAWS, 1))}
    known = {case.prefix + name: each for name, each in known.items()}
    drawn = discrete.draw_given(target.model, target.layout, known, rng)
    switch, total, mean, label = (
        drawn[case.prefix + name][0] for name in ("switch", "total", "mean", "label")
    )
    label = label.reshape(DRAWS, -1)
    np.testing.assert_array_equal(total, label.sum(axis=1) + switch)
    np.testing.assert_allclose(mean, level + case.centres[label])
    is_state = (np.c_[switch, label][:, None] == np.column_stack(case.states())).all(axis=2)
    shares = special.softmax(case.log_joint(level, effects))
    assert_means(is_state, shares, np.sqrt(shares / DRAWS) + 1 / DRAWS)


@pytest.mark.parametrize("seed", seeds(0, 3))
def test_a_fit_and_its_predictions_are_those_of_the_sum(m, seed):
    case = RandomModel(100 + seed)
    fit = m.fit(case.written(m), {"y": case.y}, progress_bar=False, num_samples=2000)
    levels, (switch, labels) = np.linspace(-6, 6, 241), case.states()
    logs = [stats.norm.logpdf(level) + case.log_likelihood(level) for level in levels]
    weights = special.softmax(logs)  # the effects integrate to 1
    shares = weights.sum(axis=0)
    mean = levels[:, None, None, None] + case.centres[labels]
    simulated = m.sample()[case.prefix + "y"].reshape(4, -1, *case.y.shape)
    draws = {name.removeprefix(case.prefix): each for name, each in fit.draws.items()}
    for found, exact in [
        (draws["level"], weights.sum(axis=1) @ levels),
        (draws["switch"], shares @ switch),
        (draws["total"], shares @ (labels.sum(axis=1) + switch)),
        (draws["effects"] ** 2, shares @ (1 + switch - case.switches[0]) ** 2),
        (simulated, np.tensordot(weights, mean)),
        (simulated**2, np.tensordot(weights, mean**2) + case.sd**2),
    ]:
        assert_means(np.concatenate(found), exact, mcse_mean(found.astype(float)))
