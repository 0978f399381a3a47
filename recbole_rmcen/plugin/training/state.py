"""All that a model has learnt: its `state_dict`, and what RecBole calls its other parameters."""

import copy
from typing import Any

import torch

from recbole_rmcen.files.run_folder import Arrays

State = dict[str, Any]

_OTHER = "other:"
_SPARSE_PARTS = (":indices", ":values", ":shape")


def live_state(model: Any) -> State:
    others = {_OTHER + name: value for name, value in model.other_parameter().items()}
    return model.state_dict() | others


def state_of(model: Any) -> State:
    """A copy, which training leaves alone."""
    return {
        name: value.detach().clone() if torch.is_tensor(value) else copy.copy(value)
        for name, value in live_state(model).items()
    }


def load_state(model: Any, state: State) -> None:
    others = {name for name in state if name.startswith(_OTHER)}
    model.load_state_dict({name: state[name] for name in state.keys() - others})
    model.load_other_parameter({name.removeprefix(_OTHER): state[name] for name in others})


def to_arrays(state: State) -> Arrays:
    """The tensors. Whatever else there is would need a pickle; the constructor makes it again."""
    tensors: State = {}
    for name, value in state.items():
        if torch.is_tensor(value) and value.is_sparse:
            parts = (value._indices(), value._values(), torch.tensor(value.shape))
            tensors |= {name + end: part for end, part in zip(_SPARSE_PARTS, parts, strict=True)}
        elif torch.is_tensor(value):
            tensors[name] = value
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}


def from_arrays(arrays: Arrays, device: torch.device) -> State:
    state = {name: torch.tensor(array, device=device) for name, array in arrays.items()}
    for name in [key.removesuffix(":shape") for key in state if key.endswith(":shape")]:
        indices, values, shape = (state.pop(name + end) for end in _SPARSE_PARTS)
        state[name] = torch.sparse_coo_tensor(
            indices, values, shape.tolist(), check_invariants=True
        )
    return state
