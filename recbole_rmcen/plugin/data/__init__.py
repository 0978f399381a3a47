"""RecBole's data set and sampler, and the protocol's split."""
