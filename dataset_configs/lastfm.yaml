# What `rmcen tune --trials 8` chose by validation AUC on seed 0; docs/results.md has the method.
models:
  RMCEN:
    learning_rate: 0.002
    reg_weight: 1.0e-05
    n_layers: 1
    cl_weight: 0.01
    tuning_trials: 8
  KGAT:
    learning_rate: 0.002
    weight_decay: 0.0
    layers: [64]
    tuning_trials: 8
  KGIN:
    learning_rate: 0.002339065196697427
    weight_decay: 0.0001
    context_hops: 1
    node_dropout_rate: 0.0
    tuning_trials: 8
  KGCN:
    learning_rate: 0.001
    weight_decay: 0.0
    neighbor_sample_size: 4
    aggregator: sum
    tuning_trials: 8
  RippleNet:
    learning_rate: 0.0038759036932330157
    weight_decay: 0.0001
    n_hop: 2
    n_memory: 32
    tuning_trials: 8
  CKE:
    learning_rate: 0.00822502894680248
    weight_decay: 0.0001
    reg_weights: [0.0001, 0.0001]
    tuning_trials: 8
  KGNNLS:
    learning_rate: 0.005547324384730301
    weight_decay: 0.0001
    neighbor_sample_size: 4
    aggregator: sum
    ls_weight: 0.5
    tuning_trials: 8
  BPR:
    learning_rate: 0.0054087041240679186
    weight_decay: 0.0001
    tuning_trials: 8
  LightGCN:
    learning_rate: 0.013499216733052563
    weight_decay: 1.0e-05
    n_layers: 3
    tuning_trials: 8
  CKAN:
    learning_rate: 0.0022236912678651848
    reg_weight: 0.0156
    n_layers: 2
    user_set_size: 32
    tuning_trials: 8
  KGIC:
    learning_rate: 0.001113480049814867
    reg_weight: 0.14
    n_layers: 2
    cl_weight: 1.0e-06
    tuning_trials: 8
  COAT:
    learning_rate: 0.0027754821111201306
    reg_weight: 0.931
    smoothing_steps: 8
    alpha: 0.5
    tuning_trials: 8
  CGKGR:
    learning_rate: 0.00853104084268963
    reg_weight: 0.676
    n_neighbors: 8
    aggregator: concat
    tuning_trials: 8
  LKGR:
    learning_rate: 0.012412333341598475
    reg_weight: 2.59
    aggregator: sum
    tuning_trials: 8
  PER:
    learning_rate: 0.1073399307650345
    embedding_size: 20
    n_paths: 10
    n_clusters: 10
    tuning_trials: 8
  EASE:
    reg_weight: 1956.6914593574093
    tuning_trials: 8
  ALS:
    embedding_size: 128
    reg_weight: 117.91345071784274
    confidence: 25.48223249525637
    tuning_trials: 8
