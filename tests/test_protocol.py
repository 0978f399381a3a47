"""Which rows are trained on and which are held out."""

from collections import Counter

import numpy as np
import pytest
from helpers import (
    INTER,
    LABELLED,
    PARTS,
    in_parts,
    labelled_rows,
    load_splits,
    planted_rows,
    write_table,
    write_toy,
)

from recbole_rmcen import UserError
from recbole_rmcen.core.rows import Rows, draw_negatives

BY_TIME = {"split": {"LS": "valid_and_test"}, "order": "TO", "group_by": "user"}


def pairs(rows, label):
    return {(user, item) for user, item, own in rows if own == label}


def test_negatives_are_distinct_untouched_and_uniform():
    touched = Rows.from_array(np.array([[1, 1, 1], [1, 4, 1], [1, 5, 0]]))
    generator = np.random.default_rng(0)
    draws = [
        draw_negatives(touched.positives(), touched, range(1, 8), generator) for _ in range(999)
    ]
    assert {len(set(rows.items)) for rows in draws} == {2}
    counts = Counter(item for rows in draws for item in rows.items.tolist())
    assert counts == pytest.approx(dict.fromkeys([2, 3, 6, 7], 500), abs=50)


def test_a_user_with_few_untouched_items_gets_them_all():
    touched = Rows.from_array(np.array([[1, 1, 1], [1, 3, 1]]))
    drawn = draw_negatives(touched, touched, range(1, 4), np.random.default_rng(0))
    assert drawn.to_array().tolist() == [[1, 2, 0]]


def test_plain_rows_get_as_many_negatives_and_are_split_6_2_2(toy):
    train, valid, test = load_splits(**toy)
    assert (len(valid), len(test)) == (216, 216)
    assert {label for _, _, label in train} == {1}
    assert sorted((u, i) for u, i, label in train + valid + test if label) == sorted(planted_rows())
    assert not pairs(valid + test, 0) & set(planted_rows())


def test_the_split_depends_on_the_seed_and_not_on_the_model(toy):
    first = load_splits(**toy)
    assert first == load_splits(**toy | {"embedding_size": 4, "kg_reverse_r": False})
    assert first != load_splits(**toy, seed=1)


def test_ratings_count_only_under_a_threshold_and_low_ones_are_not_drawn(tmp_path):
    rows = [(user, item, 2 + 3 * label) for user, item, label in labelled_rows()]
    toy = write_toy(tmp_path, rows, INTER + "\trating:float")
    train, valid, test = load_splits(**toy)
    assert pairs(train + valid + test, 1) == {(user, item) for user, item, _ in rows}

    train, valid, test = load_splits(**toy, threshold={"rating": 4})
    assert pairs(train + valid + test, 1) == set(planted_rows())
    assert not pairs(valid + test, 0) & {(user, item) for user, item, _ in rows}


@pytest.mark.parametrize("kind", ["float", "token"])
def test_a_label_column_is_used_as_it_is(tmp_path, kind):
    rows = labelled_rows()
    toy = write_toy(tmp_path, rows, f"{INTER}\tlabel:{kind}")
    train, valid, test = load_splits(**toy, load_col={"inter": ["user_id", "item_id"]})
    assert (len(valid), len(test)) == (216, 216)
    assert set(train + valid + test) <= set(rows)
    assert {label for _, _, label in train} == {1}


def test_split_files_are_used_as_they_are(tmp_path):
    parts = in_parts(labelled_rows())
    found = load_splits(**write_toy(tmp_path, header=LABELLED, parts=parts))
    assert found == [[row for row in parts[0] if row[2]], parts[1], parts[2]]


def test_a_training_file_with_no_labels_beside_labelled_ones_lists_positives(tmp_path):
    parts = in_parts(labelled_rows())
    toy = write_toy(tmp_path, header=LABELLED, parts=parts)
    positives = [row for row in parts[0] if row[2]]
    write_table(tmp_path / "toy/toy.train.inter", INTER, [row[:2] for row in positives])
    assert load_splits(**toy) == [positives, parts[1], parts[2]]


def test_users_with_no_training_positive_are_left_out(tmp_path):
    parts = in_parts(labelled_rows())
    extra = [[("new", "i1", 0)], [("new", "i2", 1)], [("new", "i3", 1), ("newer", "i3", 0)]]
    longer = [part + more for part, more in zip(parts, extra, strict=True)]
    assert load_splits(**write_toy(tmp_path, header=LABELLED, parts=longer))[1:] == parts[1:]


def test_a_repeated_pair_lands_in_one_split_as_a_positive(tmp_path):
    rows = labelled_rows()
    repeats = [(user, item, 0) for user, item, _ in rows]
    train, valid, test = load_splits(**write_toy(tmp_path, repeats + rows + rows, LABELLED))
    assert len(set(train + valid + test)) == len(train + valid + test)
    assert set(train + valid + test) <= set(rows)


def test_leave_one_out_by_time_holds_out_the_last_rows_even_a_second_apart(tmp_path):
    rows = [(*pair, 1_700_000_000 - at) for at, pair in enumerate(planted_rows())]
    toy = write_toy(tmp_path, rows, INTER + "\ttimestamp:float")
    _, valid, test = load_splits(**toy, eval_args=BY_TIME)
    assert pairs(test, 1) == set(planted_rows()[0::9])
    assert pairs(valid, 1) == set(planted_rows()[1::9])
    assert len(pairs(valid, 0)) == len(pairs(test, 0)) == 60


@pytest.mark.parametrize(
    ("rows", "header", "settings", "message"),
    [
        (planted_rows()[:1], INTER, {}, "Too little data: the validation split"),
        (planted_rows(), INTER, {"eval_args": BY_TIME}, "needs the column timestamp:float"),
        (planted_rows(), INTER, {"threshold": {"rating": 4}}, "has no column rating"),
        (planted_rows(), INTER, {"benchmark_filename": PARTS}, r"toy\.train\.inter: No such file"),
        (
            planted_rows(),
            INTER,
            {"user_inter_num_interval": "[99,inf)"},
            "No row .* passes user_inter",
        ),
        ([("u", "i1", 0), ("u", "i2", 0)], LABELLED, {}, "No row is a positive"),
        ([("u", "i1", 1), ("u", "i2", -1)], LABELLED, {}, "line 3: label is -1, not 0 or 1"),
    ],
)
def test_data_that_cannot_be_split_gets_a_message(tmp_path, rows, header, settings, message):
    with pytest.raises(UserError, match=message):
        load_splits(**write_toy(tmp_path, rows, header) | settings)
