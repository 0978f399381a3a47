# Section 5.7 of the paper: fewer training positives, with the same validation and test rows.
datasets: [lastfm]
models: [RMCEN, RMCENPlus, LightGCN]
seeds: 3
changes:
  - drop_interactions: 0.1
  - drop_interactions: 0.3
  - drop_interactions: 0.5
