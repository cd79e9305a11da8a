"""`m.dist`: NumPyro's distributions, the two processes, and the fast mixture density."""
