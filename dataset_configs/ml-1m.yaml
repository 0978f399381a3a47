models:
  # Chosen by validation AUC on seed 0; docs/results.md has the method.
  RMCEN:
    n_layers: 1
    item_hop0: sum
    noise_eps: 0.15
    train_batch_size: 2048
    learning_rate: 0.002
    reg_weight: 5.0e-6
    tuning_trials: 7
  # What `rmcen tune --trials 8` chose in the same way.
  BPR:
    learning_rate: 0.001693608611370388
    weight_decay: 1.0e-05
    tuning_trials: 8
  KGCN:
    tuning_trials: 8
  LightGCN:
    train_batch_size: 16384
    learning_rate: 0.0031142476741596137
    weight_decay: 1.0e-06
    n_layers: 2
    tuning_trials: 8
  # Not searched: its authors' values for MovieLens-20M.
  CKAN:
    n_layers: 1
    user_set_size: 32
