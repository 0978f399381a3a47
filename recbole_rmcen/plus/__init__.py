"""RMCENPlus: its channels, candidates and ranker, and how they are fitted."""
