"""Run chains in chunks: in parallel, with one progress bar, for as long as they need."""

from bayesforge_lite.chains.options import RunOptions
from bayesforge_lite.chains.parallel import ChainPool
from bayesforge_lite.chains.schedule import Run, RunLength, Sampler, run_chains

__all__ = ["ChainPool", "Run", "RunLength", "RunOptions", "Sampler", "run_chains"]
