# CKAN's defaults: its authors' settings for Last.FM. docs/baselines.md describes the model.
embedding_size: 64
n_layers: 3                # L, the hops into the knowledge graph
user_set_size: 8           # the triples sampled for each hop of a user
item_set_size: 64          # the same for an item
reg_weight: 0.064          # of ‖Θ‖², times the number of training positives
scale_reg_weight: true     # false: reg_weight is the weight itself, at any size of data

learning_rate: 0.002
kg_reverse_r: true
