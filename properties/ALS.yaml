# ALS's defaults. docs/baselines.md describes the model.
embedding_size: 128
reg_weight: 30.0           # of the vectors' squares, against a sum over all users and items
confidence: 5.0            # a pair weighs 1 + confidence · its count
iterations: 15

# These act only under a split by time.
half_life: 0.05            # of an event, as a share of the log's span; null: none grows old
count_power: 1.0           # of a pair's decayed count; 0 makes every pair count 1
history_half_life: 3       # in moments back from the last of the history that is scored; or null
