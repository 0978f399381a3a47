# RP3beta's defaults. docs/baselines.md describes the model.
alpha: 1.0                 # the power of each step's chance
beta: 0.3                  # the power of an item's popularity, by which its score is divided
n_neighbors: 200           # how many items each item leads to

# These act only under a split by time.
half_life: 0.05            # of an event, as a share of the log's span; null: none grows old
count_power: 1.0           # of a pair's decayed count; 0 makes every pair count 1
history_half_life: 3       # in moments back from the last of the history that is scored; or null
