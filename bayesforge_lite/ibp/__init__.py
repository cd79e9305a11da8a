"""Samplers of the three Indian buffet models.

All three are `data = weights.T @ latent + noise`, where the pattern of `weights` follows the
Indian buffet process and `latent` is Gaussian, so that it can be integrated out:

| Model      | A customer is | `weights`       | `latent`                  |
|------------|---------------|-----------------|---------------------------|
| `loadings` | a variable    | sparse loadings | scores                    |
| `scores`   | a row         | sparse scores   | the mean, then loadings   |
| `binary`   | a row         | zeros and ones  | the mean, then loadings   |

`weights` is `(dishes, customers)`. Where customers are rows, its first row is all ones: it carries
the mean and is no dish.
"""
