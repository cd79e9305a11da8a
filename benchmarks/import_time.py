"""`from bayesforge_lite import bf` beside `import numpyro`, each in a new process."""

import statistics
import subprocess
import sys

from common import report, timed

STATEMENTS = ("from bayesforge_lite import bf", "import numpyro")

rounds = [
    [timed(subprocess.check_call, [sys.executable, "-c", statement])[0] for statement in STATEMENTS]
    for _ in range(9)
]
ours, theirs = map(statistics.median, zip(*rounds, strict=True))
print(f"bayesforge_lite: {ours:.2f} s; numpyro: {theirs:.2f} s (medians of {len(rounds)})")
report("Times as long", ours / theirs, at_most=1.3)
