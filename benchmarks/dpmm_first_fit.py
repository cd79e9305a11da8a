"""The very first fit, which compiles, and the second process's, which does not."""

import os
import subprocess
import sys
import tempfile

from common import timed

FIT = """
from sklearn.datasets import make_blobs
from bayesforge_lite import bf
rows = make_blobs(500, centers=8, cluster_std=0.8, random_state=101)[0]
print(bf(rand_seed=0).models.dpmm.fit(rows, progress_bar=False).n_clusters, "clusters")
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        for process in ("First", "Second"):
            seconds, _ = timed(subprocess.check_call, [sys.executable, "-c", FIT], env=environment)
            print(f"{process} process, imports included: {seconds:.1f} s")
