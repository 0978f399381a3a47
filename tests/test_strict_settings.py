"""Settings that could be misread, or could fill the memory, are refused by name."""

import gzip
from pathlib import Path

import pandas as pd
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import recbole_rmcen
from recbole_rmcen import UserError
from recbole_rmcen.files import text
from recbole_rmcen.files.strict_yaml import parse_yaml
from recbole_rmcen.plugin.config.resolve import resolve

ALIASES = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


def from_file(content):
    Path("mine.yaml").write_text(content)
    return resolve(["mine.yaml"], {})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("epochs: 1\nseed: 2\nepochs: 3", "line 3 repeats the key 'epochs' of line 1"),
        ("eval_args: {order: TO, order: RO}", "line 1 repeats the key 'order'"),
        ("topk: " + "[" * 5000 + "]" * 5000, "nested past the limit of 32 levels"),
        ("topk: &a [*a]", "nested past the limit of 32 levels"),
        (ALIASES, "more than the limit of 100,000 values"),
        ("#" * (2 << 20), "more than 1 MiB, which is the limit"),
        ("eval_args: {split: {XS: [8, 1, 1]}}", "unknown key 'XS'"),
        ("eval_args: {split: {TS: [20240101, 20240201, 20240301]}}", "TS also takes two dates"),
        ("eval_args: {split: {RS: [2024-01-01, 2024-02-01]}}", "TS also takes two dates"),
        ("eval_args: {split: {TS: [2024-02-01, 2024-01-01]}}", "must be earlier than the test's"),
        ("eval_args: {split: {TS: [2024-01-01, 1800000000]}}", "not one of each"),
        ("eval_args: {split: {TS: [1/2/2024, 2024-03-01]}}", "'1/2/2024' is no date"),
        ("eval_args: {split: {LS: last}}", "valid_and_test"),
        ("rating_scale: [5, 1]", "the lowest rating and the highest"),
    ],
    ids=lambda each: each[:30],
)
def test_a_file_is_refused(content, message):
    with pytest.raises(UserError, match=message):
        from_file(content)


def test_a_leading_zero_makes_no_octal_number():
    assert from_file("seed: 010\nepochs: 020").items() >= {"seed": 10, "epochs": 20}.items()
    assert from_file("seed: 010") == resolve([], {"seed": "010"})
    Path("study.yaml").write_text("models: [BPR]\nseeds: [010, 7]")
    assert recbole_rmcen.run_experiment("study.yaml", dry_run=True).results["seed"].tolist() == [
        10,
        7,
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["train", "--eval_args={order: TO, order: RO}"], "repeats the key 'order'"),
        (["compare", "--seeds=1000000000"], "and the limit is 10,000"),
        (["sweep", "--grid=n_layers=1", "--grid=n_layers=2"], "--grid gives n_layers twice"),
        (["run", "variants.yaml"], "line 4 repeats the key 'a' of line 3"),
        (["run", "grid.yaml"], "and the limit is 10,000"),
    ],
)
def test_a_command_is_refused(rmcen, flags, message):
    Path("variants.yaml").write_text("models: [RMCEN]\nvariants:\n  a: {}\n  a: {n_layers: 2}")
    keys = ("embedding_size", "epochs", "cl_weight", "noise_eps", "temperature")
    grid = {key: list(range(1, 100)) for key in keys}
    Path("grid.yaml").write_text(yaml.safe_dump({"models": ["RMCEN"], "grid": grid}))
    status, _, err = rmcen(*flags)
    assert status == 2
    assert message in err


def test_a_data_frame_is_no_data_set():
    with pytest.raises(
        UserError, match=r"not a DataFrame\. Make that folder first, as in import_data"
    ):
        recbole_rmcen.train(dataset=pd.DataFrame({"user": [1], "item": [2]}))


def test_an_archive_far_past_the_limit_is_refused_from_its_start(monkeypatch):
    """Its end is damaged, which only a reader that unpacks up to the limit would meet."""
    monkeypatch.setattr(text, "_BLOCK", 1 << 20)
    monkeypatch.setattr(text, "_SAMPLE", 1 << 23)
    member = gzip.compress(bytes(range(256)) * (1 << 12))
    Path("big.gz").write_bytes(member * 32 + b"damaged" * (len(member) * 100))
    with pytest.raises(UserError, match="holds more than 64 MiB, which is the limit"):
        text.read_bytes(Path("big.gz"), 64 << 20)
    Path("fits.gz").write_bytes(member * 60)
    assert len(text.read_bytes(Path("fits.gz"), 64 << 20)) == 60 << 20


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text("01:_a-."),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("01a"), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(VALUES)
def test_whatever_we_write_we_read(value):
    assert parse_yaml(yaml.safe_dump(value)) == value
