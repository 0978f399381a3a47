# Where `rmcen train` departs from RecBole's defaults. `run_recbole` does not read this file.
model: RMCEN
dataset: ml-100k
data_path: null            # look in ./dataset, then among the data sets that ship with RecBole
encoding: utf-8
seed: 0

eval_args:
  split: {RS: [0.6, 0.2, 0.2]}
  group_by: none
  order: RO
  mode: full
metrics: [Recall, NDCG]    # AUC, GAUC and F1 are always reported too
topk: [5, 10, 20, 50, 100]
valid_metric: AUC

load_col: null             # the columns that the other settings need
user_inter_num_interval: null
item_inter_num_interval: null
entity_kg_num_interval: null
relation_kg_num_interval: null
