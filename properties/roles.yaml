# The parts that models play in a comparison.
# They are tested against the best of the other models, unless a user's own class takes part.
contenders: [RMCENPlus, RMCEN]
# On their defaults, they are meant to face tuned baselines.
untuned: [RMCENPlus]
# With the contenders, they are what `rmcen compare` trains by default.
baselines: [KGAT, KGIN, KGCN, RippleNet, LightGCN, BPR, EASE, ALS, Pop]
# They join those under a split by time.
by_time: [RecentPop, OwnMostBought]
