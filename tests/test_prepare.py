from pathlib import Path

import numpy as np
import pytest
from helpers import KG, LABELLED, LINK, SHARED, load_dataset, needs_shared

import recbole_rmcen
from recbole_rmcen import UserError, prepare_data


def lines(name, suffix):
    return Path(f"dataset/{name}/{name}.{suffix}").read_text().splitlines()


@pytest.fixture
def final(tmp_path):
    (tmp_path / "final").mkdir()
    (tmp_path / "final/kg_final.txt").write_text("0\t5\t2\n1\t5\t2\n")
    np.save(tmp_path / "final/ratings_final.npy", np.array([[3, 0, 1], [3, 1, 0]], dtype=np.int32))
    return tmp_path / "final"


@pytest.fixture
def movielens(tmp_path):
    (tmp_path / "item_index2entity_id.txt").write_text("10\t0\n20\t1\n30\t2\n")
    (tmp_path / "kg.txt").write_text("0\tfilm.star\t3\n")
    ratings = ["1::10::4::0", "1::20::3::0", "1::99::5::0", "2::10::1::0"]
    (tmp_path / "ratings.dat").write_text("\n".join(ratings))
    return tmp_path


@pytest.mark.parametrize("as_text", [False, True])
def test_published_rows_are_copied_as_they_are(final, as_text, caplog):
    if as_text:
        (final / "ratings_final.npy").unlink()
        (final / "ratings_final.txt").write_text("3\t0\t1\r\n3\t1\t0\r\n")
    counts = prepare_data("lastfm", final.parent)
    assert list(counts.values()) == [1, 2, 2, 3, 1, 2]
    assert lines("lastfm", "inter") == [LABELLED, "3\t0\t1", "3\t1\t0"]
    assert lines("lastfm", "kg") == [KG, "0\t5\t2", "1\t5\t2"]
    assert lines("lastfm", "link") == [LINK, "0\t0", "1\t1"]
    assert "These files give 2 rows; the published data has 42,346." in caplog.text


def test_movielens_keeps_its_first_line_and_draws_only_unrated_films(movielens):
    prepare_data("ml-1m", movielens)
    assert lines("ml-1m", "inter") == [LABELLED, "1\t10\t1", "1\t30\t0"]
    assert lines("ml-1m", "link") == [LINK, "10\t0", "20\t1", "30\t2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,10,4,0", r"ratings\.dat, line 1: expected 4 fields"),
        ("1::10::4::0\n1::20", r"ratings\.dat, line 2: rating is missing"),
        ("1::10::good::0", "line 1: rating 'good' is not a number"),
        ("1::10::3::0", "no rating of 4 or more"),
    ],
)
def test_a_bad_source_is_named_and_nothing_is_written(movielens, content, message):
    (movielens / "ratings.dat").write_text(content)
    with pytest.raises(UserError, match=message):
        prepare_data("ml-1m", movielens)
    assert list(Path().iterdir()) == []


def test_preparing_again_is_fine_but_changed_files_are_kept(final):
    assert prepare_data("lastfm", final) == prepare_data("lastfm", final)
    Path("dataset/lastfm/lastfm.kg").write_text("mine")
    with pytest.raises(UserError, match=r"lastfm\.kg exists and differs"):
        prepare_data("lastfm", final)
    assert lines("lastfm", "kg") == ["mine"]
    assert len(list(Path("dataset/lastfm").iterdir())) == 3


@needs_shared
@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("lastfm", [1872, 3846, 42346, 9366, 60, 15518]),
        ("book-crossing", [17860, 14967, 139746, 77903, 25, 151500]),
    ],
)
def test_the_benchmarks_have_their_published_counts(name, published):
    assert list(prepare_data(name, SHARED / "data" / name).values()) == published
    data = load_dataset(dataset=name, kg_reverse_r=False)
    sizes = [data.user_num - 1, data.item_num - 1, data.inter_num, data.entity_num - 1]
    assert [*sizes, data.relation_num - 2, len(data.kg_feat)] == published


@needs_shared
def test_rmcen_reaches_its_figure_on_lastfm():
    prepare_data("lastfm", SHARED / "data/lastfm")
    assert recbole_rmcen.train(dataset="lastfm", seed=1, show_progress=False)["test"]["auc"] > 0.86
