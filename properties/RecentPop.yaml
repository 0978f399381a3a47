# RecentPop's defaults. docs/baselines.md describes the model.
popularity_half_life: 0.02   # as a share of the log's span; null: no event grows old
