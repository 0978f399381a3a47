model: RMCENPlus
dataset: shop
embedding_size: 64
reg_weight: 0.5
contrast: none
contrast_negatives: hops
view: noise
noise_eps: 0.1
view_dropout: 0.1
temperature: 0.15
auto_temperature: false
cl_weight: 0.01
n_layers: 1
use_attention: false
attention_size: 16
use_social: false
channels: [cooccurrence, lift, knowledge, spectrum, communities, taste, length, traits]
signals: [order, dates, trends, repeats, quantities, kinds, ratings]
exact_channels_up_to: 0.0
rank_all_items_up_to: 0
candidates: 128
back_neighbours: 64
head_size: 4
head_examples: 2000
latent_weight: 0.2
seed: 0
epochs: 300
train_batch_size: auto
learner: adam
learning_rate: 0.01
weight_decay: 0.0
train_neg_sample_args: {distribution: uniform, sample_num: 1, alpha: 1.0, dynamic: false,
  candidate_num: 0}
stopping_step: 10
kg_reverse_r: true
data_path: dataset
eval_step: 1
eval_batch_size: 1048576
tuning_trials: 0
clip_grad_norm: null
reproducibility: true
use_gpu: false
gpu_id: '0'
enable_amp: false
enable_scaler: false
show_progress: false
refit: false
drop_interactions: 0.0
kg: original
false_triples: 0.0
eval_args:
  split:
    TS: ['2024-03-20', '2024-03-30']
  group_by: none
  order: TO
  mode: {valid: full, test: full}
repeatable: true
metrics: [Recall, NDCG]
topk: [10]
valid_metric: NDCG@10
encoding: utf-8
field_separator: "\t"
USER_ID_FIELD: user_id
ITEM_ID_FIELD: item_id
LABEL_FIELD: label
TIME_FIELD: timestamp
HEAD_ENTITY_ID_FIELD: head_id
RELATION_ID_FIELD: relation_id
TAIL_ENTITY_ID_FIELD: tail_id
ENTITY_ID_FIELD: entity_id
benchmark_filename: null
threshold: null
rating_scale: null
item_knowledge: null
item_name: null
load_col: null
rm_dup_inter: null
val_interval: null
filter_inter_by_user_or_item: true
user_inter_num_interval: null
item_inter_num_interval: null
entity_kg_num_interval: null
relation_kg_num_interval: null
