# LKGR's defaults: its authors' settings for Book-Crossing, except for their batches of 128 and
# their L2 term, which covers a batch's rows only. docs/baselines.md describes the model.
embedding_size: 64
n_layers: 1                # L, the depth of an item's tree
n_neighbors: 8             # K, the neighbours sampled for each user, item and entity
aggregator: sum            # sum, concat or neighbor
curvature: 1.0             # c at the start; it is learnt
reg_weight: 0.13           # of ‖Θ‖², times the number of training positives
scale_reg_weight: true     # false: reg_weight is the weight itself, at any size of data

learning_rate: 0.001
kg_reverse_r: true
