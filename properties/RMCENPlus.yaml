# RMCENPlus's defaults, the same for every data set. docs/rmcenplus.md explains them.
channels: [cooccurrence, lift, knowledge, spectrum, communities, taste, length, traits]
signals: [order, dates, trends, repeats, quantities, kinds, ratings]  # of events with times
candidates: 128            # the items that the head ranks; more for long lists and dense data
back_neighbours: 64        # the most entries that a channel reads for each candidate
rank_all_items_up_to: 0    # in a catalogue of at most this size, every item is a candidate
exact_channels_up_to: 0    # users × (positives + triples + items); up to it, channels are walks
head_size: 32              # the width of the head's two hidden layers
head_examples: 200000      # the most hidden positives that the head learns from
latent_weight: 0.2         # w, the vectors' share of the score. 0: paths only; 1: vectors only
use_social: false          # true: three more channels, through the friends in NAME.net

# The vectors. RMCEN.yaml says what these settings are.
embedding_size: 64
n_layers: 1
use_attention: false
attention_size: 16
contrast: none
contrast_negatives: hops
view: noise
noise_eps: 0.1
view_dropout: 0.1
temperature: 0.15
auto_temperature: false
cl_weight: 0.01
reg_weight: 0.5            # λ2 times the number of training positives

learning_rate: 0.01
train_batch_size: auto     # 2048, or as many rows as give an epoch 32 steps
eval_batch_size: 1048576   # RecBole's loader would else rank one user at a time
kg_reverse_r: true         # also follow every triple from its tail to its head
