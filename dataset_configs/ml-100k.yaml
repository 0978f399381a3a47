threshold: {rating: 4}
# RecBole's .link file ties these films to other films' entities. Its .item file is right.
item_knowledge: {class: genre, release_year: year}
item_name: movie_title
models:
  # What `rmcen tune --trials 8` chose by validation AUC on seed 0; docs/results.md has the method.
  RMCEN:
    learning_rate: 0.002085533254514941
    reg_weight: 1.9017458650199417e-06
    n_layers: 1
    cl_weight: 1.0
    tuning_trials: 8
  BPR:
    learning_rate: 0.001693608611370388
    weight_decay: 1.0e-05
    tuning_trials: 8
  LightGCN:
    learning_rate: 0.001
    weight_decay: 0.0
    n_layers: 2
    tuning_trials: 8
  KGCN:
    learning_rate: 0.001
    weight_decay: 0.0
    neighbor_sample_size: 4
    aggregator: sum
    tuning_trials: 8
