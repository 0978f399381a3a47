# EASE's defaults. docs/baselines.md describes the model.
reg_weight: 250.0          # as in RecBole
max_items: 30000           # more are refused, as the time grows with their cube; or null

# These act only under a split by time.
half_life: 0.05            # of an event, as a share of the log's span; null: none grows old
count_power: 0.5           # of a pair's decayed count; 0 makes every pair count 1
history_half_life: 3       # in moments back from the last of the history that is scored; or null
