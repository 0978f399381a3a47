"""Whether a model's attention gives false triples less weight than true ones."""

import numpy as np

from recbole_rmcen.core.graph import Subgraph
from recbole_rmcen.evaluation.metrics import auc


def suppression(graph: Subgraph, weights: np.ndarray, false: np.ndarray) -> dict[str, float] | None:
    """The mean weight exp(ρ) of each kind, and the chance that a true one outweighs a false one.

    None if the graph has no triple of one of the kinds.
    """
    reached = np.c_[graph.entities[graph.heads], graph.relations, graph.entities[graph.tails]]
    limits = np.r_[reached, false].max(0, initial=0) + 1
    is_true = ~np.isin(*(np.ravel_multi_index(each.T, limits) for each in (reached, false)))
    if is_true.all() or not is_true.any():
        return None
    return {
        "true": float(weights[is_true].mean()),
        "false": float(weights[~is_true].mean()),
        "auc": auc(is_true, weights),
    }
