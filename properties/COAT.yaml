# COAT's defaults: its authors' settings for Last.FM, except for their batches of 128.
# docs/baselines.md describes the model.
embedding_size: 32
n_layers: 1                # L, the depth of an item's tree
n_neighbors: 8             # K, the triples sampled for each entity
smoothing_steps: 8         # S
alpha: 0.5                 # α, the collaborative share of an item's vector
edge_dropout: 0.1          # of the user-item graph
message_dropout: 0.1
reg_weight: 0.64           # of ‖Θ‖², times the number of training positives
scale_reg_weight: true     # false: reg_weight is the weight itself, at any size of data

learning_rate: 0.005
kg_reverse_r: true
