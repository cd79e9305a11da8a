"""The constants of normal and t densities."""

import math

LOG_PI = math.log(math.pi)
LOG_2PI = math.log(2 * math.pi)
