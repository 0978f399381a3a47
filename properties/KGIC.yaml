# KGIC's defaults: its authors' settings for Last.FM. docs/baselines.md describes the model.
embedding_size: 64
n_layers: 2                # L, the hops in a vector; one more is sampled as the negative
local_set_size: 40         # the triples sampled for each hop of a local graph
nonlocal_set_size: 128     # the same for a non-local graph, and the seeds sampled for its hop 0
temperature: 0.2           # τ
cl_weight: 1.0e-6          # λ1, of a sum over the batch
reg_weight: 0.64           # of ‖Θ‖², times the number of training positives
scale_reg_weight: true     # false: reg_weight is the weight itself, at any size of data

learning_rate: 0.004
kg_reverse_r: true
