"""YAML that means what it seems to say, and is quick to refuse if it is huge."""

import re
from typing import Any

import yaml

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 100_000
"""An alias counts as all that it stands for."""

_NUMBERS = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float")
_OCTAL_OR_BASE_60 = re.compile(r"[-+]?0[\d_]+|.*:.*")


class _Loader(yaml.SafeLoader):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = self._n_values = 0
        self._sizes: dict[int, tuple[int, int]] = {}
        """Of each finished node: its values and its depth, with its aliases written out."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """YAML 1.1 reads 010 as 8 and 1:30 as 90. They stay text, as in a flag."""
        tag = super().resolve(kind, value, implicit)
        misread = tag in _NUMBERS and _OCTAL_OR_BASE_60.fullmatch(value)
        return self.DEFAULT_SCALAR_TAG if misread else tag

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, before = self.peek_event(), self._n_values
        self._depth += 1
        self._check(event, self._depth)
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if isinstance(event, yaml.AliasEvent):
            n_values, depth = self._sizes.get(id(node), (0, MAX_DEPTH))  # Else it holds itself.
            self._n_values += n_values
        else:
            self._n_values += 1
            depth = 1 + max((self._sizes[id(child)][1] for child in _children(node)), default=0)
            self._sizes[id(node)] = (self._n_values - before, depth)
            _refuse_repeated_keys(node)
        self._check(event, self._depth + depth)
        return node

    def _check(self, event: Any, depth: int) -> None:
        line = event.start_mark.line + 1
        if depth > MAX_DEPTH:
            raise yaml.YAMLError(f"line {line} is nested past the limit of {MAX_DEPTH} levels.")
        if self._n_values > MAX_VALUES:
            raise yaml.YAMLError(
                f"by line {line}, it holds more than the limit of {MAX_VALUES:,} values, counting "
                "all that each alias stands for."
            )


def parse_yaml(text: str) -> Any:
    """As `yaml.safe_load`. Every fault is a YAMLError."""
    try:
        return yaml.load(text, _Loader)
    except ValueError as error:  # Such as the date 2024-13-01.
        raise yaml.YAMLError(str(error)) from error


def _children(node: Any) -> list[Any]:
    if isinstance(node, yaml.MappingNode):
        return [each for pair in node.value for each in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _refuse_repeated_keys(node: Any) -> None:
    lines: dict[str, int] = {}
    for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
        if isinstance(key, yaml.ScalarNode) and key.value != "<<":
            line = key.start_mark.line + 1
            if key.value in lines:
                raise yaml.YAMLError(
                    f"line {line} repeats the key {key.value!r} of line {lines[key.value]}."
                )
            lines[key.value] = line
