# Section 5.6 of the paper: one setting at a time.
datasets: [lastfm]
models: [RMCEN]
seeds: 3
grid:
  - noise_eps: [0, 0.05, 0.1, 0.15, 0.2]
  - temperature: [0.05, 0.1, 0.15, 0.2, 0.25]
  - n_layers: [1, 2, 3]
  - embedding_size: [8, 16, 32, 64, 128]
