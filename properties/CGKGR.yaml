# CG-KGR's defaults: its authors' settings for Last.FM, except for their batches of 64.
# docs/baselines.md describes the model.
embedding_size: 16
n_layers: 1                # L, the depth of an item's tree
n_neighbors: 16            # K, the neighbours sampled for each user, item and entity
n_heads: 8                 # H; it must divide embedding_size
aggregator: concat         # sum, concat or neighbor
guide: max                 # max, mean or mix
alpha: 0.5                 # the user's share in the guide `mix`
reg_weight: 0.64           # of ‖Θ‖², times the number of training positives
scale_reg_weight: true     # false: reg_weight is the weight itself, at any size of data

learning_rate: 0.02
kg_reverse_r: true
