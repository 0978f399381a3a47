# OwnMostBought's defaults. docs/baselines.md describes the model.
half_life: 1.0               # of the user's own events, as a share of the log's span; or null
popularity_half_life: 0.02   # likewise, of the popularity that orders equal counts
