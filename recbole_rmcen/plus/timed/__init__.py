"""RMCENPlus on events that have times: it learns what comes next from what came before."""
