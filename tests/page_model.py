"""A stick-breaking Gaussian mixture as users write one, for the tests of several modules."""

import jax.numpy as jnp
import numpy as np


def stick_breaking_mixture(m):
    def model(data, K):
        width = data.shape[1]
        alpha = m.dist.gamma(1.0, 10.0)
        beta = m.dist.beta(1, alpha, shape=K - 1)
        with m.dist.plate("components", K):
            mu = m.dist.normal(data.mean(axis=0), 2 * data.std(axis=0), event=1)
            sigma = m.dist.log_normal(0.0, 1.0, shape=width, event=1)
            corr = m.dist.lkj_cholesky(width, 1.0)
        m.dist.mixture_same_family(
            m.dist.categorical(m.models.dpmm.mix_weights(beta), create_obj=True),
            m.dist.multivariate_normal(
                mu, scale_tril=jnp.expand_dims(sigma, -1) * corr, create_obj=True
            ),
            obs=data,
        )

    return model


def blobs(sizes, centres, seed=0):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    centres = np.asarray(centres, float)
    noise = np.random.default_rng(seed).standard_normal((len(labels), centres.shape[1]))
    return centres[labels] + noise, labels
