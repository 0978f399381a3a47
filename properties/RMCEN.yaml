# RMCEN's defaults. Equation numbers are the paper's; docs/model.md explains the readings.
embedding_size: 64         # d
n_layers: 1                # L, the hops into the knowledge graph (1 to 6)
neighbourhood: walks       # Eq. 1-4. walks: weighted by co-occurrence and paths; sets: unweighted
item_hop0: own             # Eq. 12. own: the item's embedding; seeds: its seeds' mean; sum: both
use_attention: true        # Eq. 5-7. false: equal weights
attention_size: 16         # the width of the two hidden layers of Eq. 5-6
contrast: both             # who gets the second view and Eq. 11: both, users, items or none
contrast_negatives: hops   # hops: a row's other hops; batch: the other rows at the same hop
view: noise                # Eq. 9-10. noise (uniform), gaussian or dropout
noise_eps: 0.1             # ε, the length of the noise
view_dropout: 0.1          # the share of features that the dropout view zeroes
temperature: 0.15          # τ
auto_temperature: false    # true: τ starts at `temperature` and adapts at every step
cl_weight: 0.01            # λ1
reg_weight: 1.0e-5         # λ2
use_social: false          # true: friends' histories, from NAME.net, join a user's seeds
social_weight: 1.0         # what an item weighs that all friends have; one's own weighs 1

learning_rate: 0.002
train_batch_size: auto     # 2048, or as many rows as give an epoch 32 steps
kg_reverse_r: true         # also follow every triple from its tail to its head
