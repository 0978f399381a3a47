"""Repairs to RecBole's models, which stay its own classes. docs/baselines.md lists them."""

import copy
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

from wrapt import wrap_function_wrapper

from recbole_rmcen.plugin.repairs.patching import during, replaced, stand_in


def _repair_kgat(module: Any) -> None:
    import torch

    def construct(wrapped: Any, model: Any, args: Any, kwargs: Any) -> None:
        config, dataset = _config_and_dataset(*args, **kwargs)
        without_dgl = copy.copy(dataset)
        without_dgl._create_ckg_graph = lambda form, show_relation: None
        wrapped(config, without_dgl)
        model.other_parameter_name.append("A_in")

    def init_graph(model: Any) -> Any:
        """The sum over relations of their adjacency matrices, with each row summing to 1."""
        groups = model.all_hs * model.n_relations + model.all_rs
        _, group, sizes = groups.unique(return_inverse=True, return_counts=True)
        edges = torch.stack([model.all_hs, model.all_ts])
        shares = 1 / sizes[group]
        return torch.sparse_coo_tensor(edges, shares, model.matrix_size, check_invariants=True)

    wrap_function_wrapper(module.KGAT, "__init__", construct)
    module.KGAT.init_graph = init_graph


def _repair_graph_convolution(name: str, module: Any) -> None:
    def edge_sampling(wrapped: Any, convolution: Any, args: Any, kwargs: Any) -> Any:
        return wrapped(*args, **kwargs) if convolution.training else args[:2]

    def forget_embeddings(wrapped: Any, model: Any, args: Any, kwargs: Any) -> Any:
        model.restore_user_e = None
        return wrapped(*args, **kwargs)

    wrap_function_wrapper(getattr(module, name), "load_state_dict", forget_embeddings)
    wrap_function_wrapper(module.GraphConv, "edge_sampling", edge_sampling)
    if not find_spec("torch_scatter"):
        scatter = SimpleNamespace(scatter_mean=_scatter_mean, scatter_softmax=_scatter_softmax)
        during(module.Aggregator, "forward", partial(stand_in, "torch_scatter", scatter))


def _scatter_mean(src: Any, index: Any, dim_size: int, dim: int) -> Any:
    sums = src.new_zeros(dim_size, src.shape[1]).index_add_(dim, index, src)
    return sums / index.bincount(minlength=dim_size).clamp_min(1).unsqueeze(1)


def _scatter_softmax(src: Any, index: Any, dim: int) -> Any:
    zeros = src.new_zeros(int(index.max()) + 1, src.shape[1])
    places = index.unsqueeze(1).expand_as(src)
    highest = zeros.scatter_reduce(dim, places, src.detach(), "amax", include_self=False)
    weights = (src - highest[index]).exp()
    return weights / zeros.index_add(dim, index, weights)[index]


class _ByNumber(dict[int, Any]):
    """A tensor hashes by identity, so a plain dict never finds one among its numbers."""

    def __contains__(self, key: Any) -> bool:
        return super().__contains__(int(key))

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(int(key))


def _repair_ripplenet(module: Any) -> None:
    def build_ripple_set(wrapped: Any, model: Any, args: Any, kwargs: Any) -> Any:
        # An empty history gets RecBole's own padding.
        model.user_dict = {user: [] for user in range(model.n_users)} | model.user_dict
        with replaced(model, "kg", _ByNumber(model.kg)):
            return wrapped(*args, **kwargs)

    wrap_function_wrapper(module.RippleNet, "_build_ripple_set", build_ripple_set)


def _repair_kgnnls(module: Any) -> None:
    def interaction_table(wrapped: Any, model: Any, args: Any, kwargs: Any) -> Any:
        # RecBole cuts these keys to 32 bits, but looks them up whole.
        users, items, labels = args
        _, offset = wrapped(users[:0], items[:0], labels[:0])
        keys = users.long() * offset + items
        return dict(zip(keys.tolist(), labels.float().tolist(), strict=True)), offset

    wrap_function_wrapper(module.KGNNLS, "get_interaction_table", interaction_table)


def _repair_pop(module: Any) -> None:
    def construct(wrapped: Any, model: Any, args: Any, kwargs: Any) -> None:
        config, dataset = _config_and_dataset(*args, **kwargs)
        wrapped(config, dataset)
        rows, label = dataset.inter_feat, config["LABEL_FIELD"]
        items = rows[model.ITEM_ID][rows[label] > 0] if label in rows else rows[model.ITEM_ID]
        model.item_cnt = items.bincount(minlength=model.n_items).unsqueeze(1).to(model.device)
        model.max_cnt = model.item_cnt.amax(0)

    wrap_function_wrapper(module.Pop, "__init__", construct)
    module.Pop.calculate_loss = lambda model, interaction: 0 * model.fake_loss.sum()


def _repair_diffusion(name: str, module: Any) -> None:
    def predict(wrapped: Any, model: Any, args: Any, kwargs: Any) -> Any:
        scores = wrapped(*args, **kwargs)
        # 1.2.0 scores every user of the batch with every item of it.
        return scores.diagonal() if scores.ndim == 2 else scores

    wrap_function_wrapper(getattr(module, name), "predict", predict)


def _config_and_dataset(config: Any, dataset: Any) -> tuple[Any, Any]:
    return config, dataset


REPAIRS: dict[str, Callable[[Any], None]] = {
    "recbole.model.general_recommender.diffrec": partial(_repair_diffusion, "DiffRec"),
    "recbole.model.general_recommender.ldiffrec": partial(_repair_diffusion, "LDiffRec"),
    "recbole.model.general_recommender.pop": _repair_pop,
    "recbole.model.knowledge_aware_recommender.kgat": _repair_kgat,
    "recbole.model.knowledge_aware_recommender.kgin": partial(_repair_graph_convolution, "KGIN"),
    "recbole.model.knowledge_aware_recommender.kgnnls": _repair_kgnnls,
    "recbole.model.knowledge_aware_recommender.mcclk": partial(_repair_graph_convolution, "MCCLK"),
    "recbole.model.knowledge_aware_recommender.ripplenet": _repair_ripplenet,
}
