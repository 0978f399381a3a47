models:
  # Chosen by validation AUC on seed 0; docs/results.md has the method.
  RMCEN:
    n_layers: 2
    learning_rate: 0.002
    cl_weight: 1.0
    reg_weight: 3.0e-6
    tuning_trials: 22
  # What `rmcen tune --trials 8` chose in the same way.
  BPR:
    learning_rate: 0.0024321634285943286
    weight_decay: 1.0e-05
    tuning_trials: 8
  KGCN:
    learning_rate: 0.0032746241283058337
    weight_decay: 1.0e-05
    neighbor_sample_size: 4
    aggregator: concat
    tuning_trials: 8
  LightGCN:
    learning_rate: 0.002839240377933845
    weight_decay: 1.0e-05
    n_layers: 4
    tuning_trials: 8
  # Not searched: its authors' values for Book-Crossing.
  CKAN:
    n_layers: 2
    user_set_size: 16
