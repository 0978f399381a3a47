"""What our models share: their settings, the L2 term, and scoring from cached tables."""

from typing import Annotated, Any, Self

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import BaseModel, Field, NonNegativeFloat, model_validator
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import KnowledgeRecommender
from recbole.utils import InputType
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from recbole_rmcen.core.rows import Rows
from recbole_rmcen.files.run_folder import OF_OLDER_RUNS
from recbole_rmcen.ops import distributed
from recbole_rmcen.ops.batch_index import distinct_ids
from recbole_rmcen.recommender.scorer import Scorer

Size = Annotated[int, Field(ge=1, le=4096)]
Depth = Annotated[int, Field(ge=1, le=6)]
Share = Annotated[float, Field(ge=0, lt=1)]

MAX_LEAVES = 512
_MOST_STEPS = 32
"""Of an epoch, under train_batch_size=auto."""
_FLOATS_AT_ONCE = 1 << 20


def grown_batch(config: Any, n_rows: int) -> int:
    """Where each step visits the whole graph, more steps would make an epoch's cost quadratic."""
    return -(-n_rows // _MOST_STEPS) if config["batch_grows"] else 0


class ModelSettings(BaseModel, allow_inf_nan=False):
    """properties/NAME.yaml holds a model's defaults and says what each setting is."""

    embedding_size: Size
    reg_weight: NonNegativeFloat


class BaselineSettings(ModelSettings):
    scale_reg_weight: bool


class TreeSettings(BaselineSettings):
    n_layers: Depth
    n_neighbors: Size

    @property
    def n_leaves(self) -> int:
        return self.n_neighbors**self.n_layers

    @model_validator(mode="after")
    def _tree_fits(self) -> Self:
        if self.n_leaves > MAX_LEAVES:
            raise ValueError(
                f"n_neighbors={self.n_neighbors} and n_layers={self.n_layers} give each item "
                f"{self.n_leaves:,} leaves; the limit is {MAX_LEAVES}"
            )
        return self


class TorchRecommender(KnowledgeRecommender):
    """A subclass gives `encode`, a row for each user and each item, and `score`, which turns two
    such rows into a score. The loss is cross-entropy plus `reg_weight` · ‖Θ‖².
    """

    settings_class: type[ModelSettings]
    input_type = InputType.POINTWISE
    other_parameter_name = ("f1_threshold",)
    learns_by_epochs = True
    """If not, one epoch is all that it gets."""
    fewest_steps = 1
    """Of an epoch. On small data, the batches shrink to make that many."""
    keeps_its_scale = False
    """Whether a score means the same chance after training on more rows."""
    checks_its_memory = False
    trains_distributed = False
    """Whether the processes of torchrun can share its batches."""
    retrieves = False
    """Whether its lists come from `scorer().shortlist`, and not from the scores of all items."""
    predicts_by_user = False
    """Whether `predict` costs by the distinct user, so that it should get all pairs at once."""

    def __init__(self, config: Any, dataset: Any) -> None:
        """`dataset` holds the training positives and the knowledge graph."""
        super().__init__(config, dataset)
        self.LABEL = config["LABEL_FIELD"]
        keys = self.settings_class.model_fields
        # The Config in one of RecBole's checkpoints may be older than a setting.
        given = {key: config[key] if key in config else OF_OLDER_RUNS.get(key) for key in keys}
        self.settings = self.settings_class.model_validate(given)
        self.reg_weight = self.settings.reg_weight
        if isinstance(self.settings, BaselineSettings) and self.settings.scale_reg_weight:
            # One prior for all data: it weighs less against the mean of more rows.
            self.reg_weight /= max(self.read(dataset)[0].nnz, 1)
        self.f1_threshold: float | None = None
        self._tables: tuple[Tensor, Tensor] | None = None

    def read(self, dataset: Any) -> tuple[sp.csr_array, np.ndarray]:
        """Users by items, 1 for a positive; and the triples as rows of head, relation, tail."""
        columns = dataset.inter_feat.numpy()
        users, items = columns[self.USER_ID], columns[self.ITEM_ID]
        # RecBole's own data sets keep label-0 rows.
        liked = columns.get(self.LABEL, np.ones_like(users)) > 0
        history = Rows(users, items, liked).positives().matrix((self.n_users, self.n_items))
        triples = np.c_[dataset.head_entities, dataset.relations, dataset.tail_entities]
        return history.astype(float), triples

    def encode(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def score(self, user_rows: Tensor, item_rows: Tensor, items: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self) -> tuple[Tensor, Tensor]:
        """The tables of all users and all items."""
        device = next(self.parameters()).device
        return self.encode(*(torch.arange(n, device=device) for n in (self.n_users, self.n_items)))

    def begin_epoch(self, epoch: int, is_last: bool) -> None:
        """Our trainer calls this before the first step of each epoch, counting from 0."""

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        self._tables = None
        squared_norm = sum(each.square().sum() for each in self.parameters() if each.requires_grad)
        return self.batch_loss(interaction) + self.reg_weight / distributed.size * squared_norm

    def batch_loss(self, interaction: Interaction) -> Tensor:
        """The loss without its L2 term."""
        users, items, places = self.distinct(interaction)
        return self.cross_entropy(interaction, *self.encode(users, items), places)

    def cross_entropy(
        self, batch: Interaction, user_rows: Tensor, item_rows: Tensor, places: Tensor
    ) -> Tensor:
        scores = self.score(
            user_rows.index_select(0, places[0]),
            item_rows.index_select(0, places[1] - len(user_rows)),
            batch[self.ITEM_ID],
        )
        return binary_cross_entropy_with_logits(scores, batch[self.LABEL].to(scores.dtype))

    def distinct(self, batch: Interaction) -> tuple[Tensor, Tensor, Tensor]:
        """A training batch's distinct users and items. Counting through both, in that order, the
        third result has the places of each row's user and item.
        """
        ids = [batch[self.USER_ID], batch[self.ITEM_ID] + self.n_users]
        used, places, n_users = distinct_ids(torch.stack(ids), self.n_users + self.n_items)
        return used[:n_users], used[n_users:] - self.n_users, places

    def adapted_values(self) -> dict[str, float]:
        """What the model adjusts by itself as it trains, for the record of each epoch."""
        return {}

    def tables(self) -> tuple[Tensor, Tensor]:
        """`forward`, computed once for as long as the model stays in eval mode."""
        if self.training:
            return self.forward()
        if self._tables is None:
            with torch.no_grad():
                self._tables = self.forward()
        return self._tables

    def predict(self, interaction: Interaction) -> Tensor:
        user_rows, item_rows = self.tables()
        items = interaction[self.ITEM_ID]
        return self.score(user_rows[interaction[self.USER_ID]], item_rows[items], items)

    def scorer(self) -> Scorer | None:
        """The model as it is now, in a form that needs no torch, if it has one."""
        return None

    def attention_report(self, is_false: np.ndarray) -> dict[str, float] | None:
        """How it weighs the triples that are marked as false, if it has weights for triples."""
        return None

    def start_from(self, trained: Self, epochs: int) -> None:
        """Take over what need not be learnt again from a few more rows."""

    # A change of mode, weights or device makes the tables stale.

    def train(self, mode: bool = True) -> Self:
        self._tables = None
        return super().train(mode)

    def _load_from_state_dict(self, *args: Any) -> None:
        self._tables = None
        super()._load_from_state_dict(*args)

    def _apply(self, *args: Any, **kwargs: Any) -> Self:
        self._tables = None
        return super()._apply(*args, **kwargs)


class VectorRecommender(TorchRecommender):
    """A score is the user's vector times the item's."""

    def score(self, user_rows: Tensor, item_rows: Tensor, items: Tensor) -> Tensor:
        return (user_rows * item_rows).sum(1)

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        users, items = self.tables()
        return (users[interaction[self.USER_ID]] @ items.T).ravel()


def retrieves(model: Any) -> bool:
    """Whether its lists come from its `scorer`. A user's subclass may have scores of its own."""
    if not isinstance(model, TorchRecommender) or not model.retrieves:
        return False
    owner = next(base for base in type(model).__mro__ if "scorer" in vars(base))
    return all(
        getattr(type(model), method) is getattr(owner, method)
        for method in ("predict", "full_sort_predict")
    )


def scores_by_vectors(model: Any) -> bool:
    """Whether the product of the model's `tables` gives its scores, even in a user's subclass."""
    return all(
        getattr(type(model), method, None) is getattr(VectorRecommender, method)
        for method in ("predict", "score")
    )


class PairRecommender(TorchRecommender):
    """The user steers the attention over the item's tree, so each pair needs a pass of its own.

    A subclass gives `match`. Work that depends on the item alone is shared among its users.
    """

    settings: TreeSettings

    def match(self, user_rows: Tensor, item_rows: Tensor, items: Tensor) -> Tensor:
        """Items by users. `user_rows` is items (or 1, for the same users) by users by width."""
        raise NotImplementedError

    def score(self, user_rows: Tensor, item_rows: Tensor, items: Tensor) -> Tensor:
        return self.match(user_rows[:, None], item_rows, items)[:, 0]

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        user_rows, item_rows = self.tables()
        users = user_rows[interaction[self.USER_ID]][None]
        scores = item_rows.new_empty(users.shape[1], self.n_items)
        per_item = len(scores) * self.settings.n_leaves * self.settings.embedding_size
        step = _FLOATS_AT_ONCE // per_item + 1
        for items in torch.arange(self.n_items, device=scores.device).split(step):
            scores[:, items] = self.match(users, item_rows[items], items).T.to(scores.dtype)
        return scores.ravel()
