"""The Gaussian families: full covariances, diagonal ones, and linear regressions."""
