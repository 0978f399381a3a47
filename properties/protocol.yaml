# Where `rmcen train` departs from RecBole's defaults. `run_recbole` does not read this file.
model: RMCEN
dataset: ml-100k
data_path: null            # look in ./dataset, then among the data sets that ship with RecBole
encoding: utf-8
seed: 0
kg_reverse_r: true         # also follow every triple from its tail to its head
tuning_trials: 0           # a record of how many trials chose the settings; `tune` writes it
refit: false               # true: afterwards, train again on all rows, and serve that model
rating_scale: null         # such as [1, 5]: ratings below its middle are no positives
item_knowledge: null       # {column: relation}: make the KG from these columns of NAME.item
item_name: null            # with item_knowledge, the column of the items' names

# Damage to the data, for experiments. The validation and test rows stay as they are.
drop_interactions: 0       # the share of the training positives to remove
kg: original               # or none, or shuffled: tails change places within each relation
false_triples: 0           # how many to add for each true one

eval_args:
  split: {RS: [0.6, 0.2, 0.2]}
  group_by: none
  order: RO
  mode: full
repeatable: false          # true, under a split by time: repeats count, and no item is hidden
metrics: [Recall, NDCG]    # AUC, GAUC and F1 are always reported too
topk: [5, 10, 20, 50, 100]
valid_metric: auto         # AUC, or NDCG@10 under a split by time
eval_batch_size: 8192

load_col: null             # the columns that the other settings need
user_inter_num_interval: null
item_inter_num_interval: null
entity_kg_num_interval: null
relation_kg_num_interval: null
