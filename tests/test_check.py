"""`data check`."""

from pathlib import Path

import pytest
from helpers import INTER, KG, LINK, PARTS, in_parts, planted_rows, write_table, write_toy

from recbole_rmcen import check_data

ROWS = [("a", "x"), ("a", "y"), ("b", "x"), ("b", "z"), ("a", "x")]
TRIPLES = [("X", "by", "P"), ("Y", "by", "P"), ("P", "from", "Q"), ("N", "by", "R")]
LINKS = [("x", "X"), ("y", "Y"), ("z", "absent"), ("n", "N")]


def write(rows=ROWS, triples=TRIPLES, links=LINKS):
    for end, header, table in (("inter", INTER, rows), ("kg", KG, triples), ("link", LINK, links)):
        write_table(Path(f"dataset/d/d.{end}"), header, table)


def problems(**settings):
    found = check_data(**{"dataset": "d"} | settings).problems
    return [problem.rpartition("/")[2] for problem in found]


def test_the_report_has_exact_figures_and_each_problem_with_its_line():
    write()
    write_table(Path("dataset/d/d.net"), "source_id:token\ttarget_id:token", ["ab", "ac"])
    report = check_data(dataset="d")
    assert list(report.sizes.values()) == [2, 4, 4, 4, 6, 2, 4, 3, 1, 1]
    assert (report.sparsity, report.knowledge_share) == (0.5, 0.75)
    assert report.hops["entities"].tolist() == [2, 1, 0, 2, 4, 2]
    assert report.hops["item_share"].tolist() == [0.75, 0.5, 0, 0.75, 0.75, 0.75]
    assert problems()[:5] == [
        "d.inter, line 6: merged 1 repeat of a user and an item.",
        "d.link, line 5: 1 link to items with no rows, which join the catalogue.",
        "d.link, line 4: 1 link to entities that are in no triple.",
        "d.link: 1 item has no knowledge, of 4, such as 'z'.",
        "d.net, line 3: left out 1 row with an unknown user.",
    ]
    assert problems()[5].startswith("Training would stop. Too little data")


def test_clean_data_has_no_problem(rmcen):
    write_toy(Path("dataset"))
    status, out, _ = rmcen("data", "check", "--dataset", "toy")
    assert status == 0
    assert "Splits: " in out
    assert "Overlap of train and test: 0 pairs" in out
    assert out.endswith("Problems: none\n")


@pytest.mark.parametrize(
    ("flipped", "settings", "hop"),
    [(True, {}, 1), (False, {"kg_reverse_r": False}, 3), (False, {"n_layers": 3}, 3)],
)
def test_a_direction_that_leaves_a_hop_empty_is_a_warning(flipped, settings, hop):
    write(triples=[triple[::-1] for triple in TRIPLES] if flipped else TRIPLES)
    warning = f"d.kg: warning: the direction of the triples leaves hop {hop} from the items empty"
    assert sum(problem.startswith(warning) for problem in problems(**settings)) == 1


def test_overlap_between_files_is_counted_with_its_lines():
    train, valid, test = in_parts(planted_rows())
    toy = write_toy(Path("dataset"), parts=[train, valid, [train[0], valid[0], train[1], *test]])
    assert list(check_data(**toy).overlap.values()) == [0, 2, 1]
    assert problems(dataset="toy", benchmark_filename=PARTS)[0] == (
        "toy.test.inter, lines 2, 4: left out 2 rows whose user and item are in "
        "toy.train.inter too."
    )


def test_every_fault_of_every_file_is_listed(rmcen):
    write([*ROWS, *[("a", "")] * 20], [*TRIPLES, ("a", "b")], [*LINKS, ("x", "Y")])
    status, out, err = rmcen("data", "check", "--dataset=d")
    assert (status, out, err.count("item_id is missing")) == (2, "", 20)
    assert "d.kg, line 6: 2 fields" in err
    assert "d.link, line 6: item 'x' is linked to both 'X' and 'Y'" in err


def test_a_user_who_has_every_item_gets_a_message_and_training_ends(rmcen):
    write_toy(Path("dataset"), planted_rows() + [("all", f"i{item}") for item in range(48)])
    status, _, err = rmcen("train", "--dataset=toy", "--epochs=1")
    assert (status, "User 'all' has every item" in err) == (0, True)
    assert "User 'all' has every item" in problems(dataset="toy")[0]
