"""Many runs: comparisons, ablations, sweeps and searches."""
