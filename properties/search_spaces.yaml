# What `rmcen tune` searches for each model unless --space says otherwise. A list holds choices.
# The spaces are small, so that a few trials go a long way. What stands under `by time` is
# searched only under a split by time, and a null there takes a setting out.
RMCEN:
  learning_rate: {low: 5.0e-4, high: 1.0e-2, log: true}
  reg_weight: {low: 1.0e-6, high: 1.0e-4, log: true}
  n_layers: [1, 2]
  cl_weight: [0.01, 0.1, 1.0]
RMCENPlus:
  learning_rate: {low: 3.0e-3, high: 2.0e-2, log: true}
  reg_weight: {low: 0.1, high: 3.0, log: true}
  latent_weight: {low: 0.1, high: 0.6}
  use_attention: [false, true]
  by time:
    learning_rate: null
    reg_weight: null
    latent_weight: null
    use_attention: null
    head_size: [16, 32, 48, 64]
    candidates: [64, 128, 256]
CKAN:
  learning_rate: {low: 1.0e-3, high: 1.0e-2, log: true}
  reg_weight: {low: 0.013, high: 1.3, log: true}
  n_layers: [1, 2, 3]
  user_set_size: [8, 16, 32]
KGIC:
  learning_rate: {low: 1.0e-3, high: 1.0e-2, log: true}
  reg_weight: {low: 0.013, high: 1.3, log: true}
  n_layers: [1, 2]
  cl_weight: [1.0e-7, 1.0e-6, 1.0e-5]
COAT:
  learning_rate: {low: 1.0e-3, high: 2.0e-2, log: true}
  reg_weight: {low: 0.013, high: 1.3, log: true}
  smoothing_steps: [1, 3, 8]
  alpha: [0.25, 0.5, 0.75]
CGKGR:
  learning_rate: {low: 2.0e-3, high: 3.0e-2, log: true}
  reg_weight: {low: 0.13, high: 3.8, log: true}
  n_neighbors: [8, 16]
  aggregator: [concat, sum]
LKGR:
  learning_rate: {low: 1.0e-3, high: 2.0e-2, log: true}
  reg_weight: {low: 0.013, high: 3.8, log: true}
  aggregator: [sum, concat]
PER:
  learning_rate: {low: 1.0e-2, high: 0.3, log: true}
  embedding_size: [10, 20, 40]
  n_paths: [5, 10, 20]
  n_clusters: [1, 10]

# RecBole's `reg_weight` is a weak penalty on a batch's rows, so its models get a weight decay.
BPR: &adam
  learning_rate: {low: 1.0e-3, high: 2.0e-2, log: true}
  weight_decay: [0.0, 1.0e-5, 1.0e-4, 3.0e-4]
CKE:
  <<: *adam
  reg_weights: [[1.0e-2, 1.0e-2], [1.0e-4, 1.0e-4]]
KGAT:
  <<: *adam
  learning_rate: {low: 2.0e-3, high: 2.0e-2, log: true}
  layers: [[64], [64, 32]]
KGCN: &kgcn
  <<: *adam
  neighbor_sample_size: [4, 8]
  aggregator: [sum, concat]
KGIN:
  <<: *adam
  context_hops: [1, 2, 3]
  node_dropout_rate: [0.0, 0.5]
KGNNLS:
  <<: *kgcn
  # Label smoothing needs an item among an item's neighbours, which takes two hops.
  n_iter: [1, 2]
  ls_weight: [0.1, 0.5]
LightGCN:
  <<: *adam
  n_layers: [1, 2, 3, 4]
RippleNet:
  <<: *adam
  learning_rate: {low: 2.0e-3, high: 2.0e-2, log: true}
  n_hop: [1, 2]
  n_memory: [16, 32]

RecentPop:
  by time: &recent
    popularity_half_life: {low: 2.0e-3, high: 0.2, log: true}
OwnMostBought:
  by time:
    <<: *recent
    half_life: {low: 0.1, high: 5.0, log: true}
EASE:
  reg_weight: {low: 10.0, high: 2000.0, log: true}
  by time: &decay
    half_life: {low: 0.02, high: 0.5, log: true}
    history_half_life: {low: 0.5, high: 30.0, log: true}
RP3beta:
  alpha: {low: 0.5, high: 1.2}
  beta: {low: 0.0, high: 0.6}
  by time: *decay
ALS:
  embedding_size: [32, 64, 128, 256]
  reg_weight: {low: 3.0, high: 150.0, log: true}
  confidence: {low: 1.0, high: 30.0, log: true}
  by time: *decay

SASRec:
  learning_rate: {low: 1.0e-3, high: 1.0e-2, log: true}
  n_layers: [1, 2]
  hidden_dropout_prob: [0.1, 0.3, 0.5]
  attn_dropout_prob: [0.1, 0.3, 0.5]
GRU4Rec:
  learning_rate: {low: 1.0e-3, high: 1.0e-2, log: true}
  hidden_size: [64, 128]
  dropout_prob: [0.1, 0.3, 0.5]
BERT4Rec:
  learning_rate: {low: 5.0e-4, high: 5.0e-3, log: true}
  mask_ratio: [0.2, 0.4, 0.6]
  hidden_dropout_prob: [0.1, 0.2, 0.5]

ADMMSLIM:
  lambda1: {low: 0.1, high: 50.0, log: true}
  lambda2: {low: 1.0, high: 1000.0, log: true}
AsymKNN:
  k: {low: 10, high: 1000, log: true}
  alpha: {low: 0.0, high: 1.0}
ItemKNN:
  k: {low: 10, high: 1000, log: true}
  shrink: [0.0, 1.0, 10.0, 100.0]
NCEPLRec:
  rank: {low: 20, high: 450, log: true}
  beta: {low: 0.7, high: 1.3}
  reg_weight: {low: 1.0e-2, high: 1.0e+4, log: true}
SLIMElastic:
  alpha: {low: 1.0e-3, high: 1.0, log: true}
  l1_ratio: {low: 1.0e-3, high: 0.5, log: true}
Pop: {}
Random: {}

any other model: *adam
