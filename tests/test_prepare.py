from pathlib import Path

import numpy as np
import pytest
from helpers import KG, LABELLED, LINK, PARTS, QUICK, SHARED, held_out, load_dataset, needs_shared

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
        ("1,10,4,0", r"ratings\.dat, line 1: 1 field, but there should be 4"),
        ("1::10::4::0\n1::20::::0", r"ratings\.dat, line 2: rating is missing"),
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
def test_lastfms_raw_files_give_the_published_counts():
    counts = prepare_data("lastfm", SHARED / "data/lastfm/raw")
    assert list(counts.values()) == [1872, 3846, 42346, 9366, 60, 15518]
    assert len(lines("lastfm", "net")) == 1 + 25_064
    assert lines("lastfm", "names")[1] == "item\t2\tDiary of Dreams"


@pytest.mark.slow
@needs_shared
def test_rmcen_reaches_its_figure_on_lastfm():
    prepare_data("lastfm", SHARED / "data/lastfm")
    assert recbole_rmcen.train(dataset="lastfm", seed=1, show_progress=False)["test"]["auc"] > 0.86


@pytest.mark.slow
@needs_shared
def test_rmcenplus_reaches_its_figure_on_lastfm_with_friends():
    prepare_data("lastfm", SHARED / "data/lastfm")
    assert len(lines("lastfm", "net")) == 1 + 25_064
    settings = {"model": "RMCENPlus", "use_social": True, "show_progress": False}
    assert recbole_rmcen.train(dataset="lastfm", seed=1, **settings)["test"]["auc"] > 0.91


@pytest.mark.slow
@needs_shared
def test_amazon_book_has_its_published_counts():
    counts = prepare_data("amazon-book", SHARED / "data/amazon-book")
    assert list(counts.values())[:3] == [70_679, 24_915, 846_434]
    assert len(lines("amazon-book", "link")) == 1 + 4_181
    assert len(lines("amazon-book", "valid.inter")) == 1 + 652_514 // 10


@pytest.fixture
def hetrec(final):
    raw = final.parent / "raw"
    raw.mkdir()
    (final / "ratings_final.txt").write_text("0\t1\t1\n0\t0\t0\n1\t0\t1\n1\t1\t0\n")
    (raw / "item_index2entity_id.txt").write_text("70\t0\n80\t1\n")
    (raw / "user_artists.dat").write_text("u\ta\tw\n2\t99\t1\n9\t80\t5\n2\t70\t3\n4\t99\t1\n")
    (raw / "user_friends.dat").write_text("userID\tfriendID\r\n2\t9\r\n9\t2\r\n2\t4\r\n")
    return raw


def test_friends_get_the_numbers_of_the_labelled_rows(hetrec):
    prepare_data("lastfm", hetrec.parent)
    assert lines("lastfm", "net") == ["source_id:token\ttarget_id:token", "1\t0", "0\t1"]


def test_raw_files_alone_keep_hetrecs_ids(hetrec):
    (hetrec / "kg.txt").write_text("0\tborn\t2\n")
    prepare_data("lastfm", hetrec)
    assert lines("lastfm", "inter")[1:] == ["2\t70\t1", "2\t80\t0", "9\t70\t0", "9\t80\t1"]
    assert lines("lastfm", "net")[1:] == ["2\t9", "9\t2"]


def test_friends_that_cannot_be_matched_are_refused(hetrec):
    (hetrec / "user_artists.dat").write_text("u\ta\tw\n2\t70\t3\n9\t80\t5\n")
    with pytest.raises(UserError, match="does not give the positives of the labelled rows"):
        prepare_data("lastfm", hetrec.parent)


@pytest.fixture
def kgat(tmp_path):
    folder = tmp_path / "yelp"
    folder.mkdir()
    baskets = [[user, *((user + step) % 30 for step in range(10))] for user in range(20)]
    text = "".join(" ".join(map(str, basket)) + " \r\n" for basket in baskets)
    (folder / "train.txt").write_text(text + "20 3 3\n")
    (folder / "test.txt").write_text("0 29\n1\n\n2 28 27\n")
    (folder / "kg_final.txt").write_text("0 0 30\n1 0 30\n")
    return folder


def test_any_data_in_kgats_format_keeps_its_split_and_trains(kgat):
    assert list(prepare_data("kgat", kgat).values()) == [21, 30, 204, 31, 1, 2]
    train, valid, test = (lines("yelp", f"{part}.inter")[1:] for part in PARTS)
    assert (len(train), len(valid), len({*train, *valid})) == (181, 20, 201)
    assert len({row.split()[0] for row in train}) == 21
    assert test == ["0\t29", "2\t28", "2\t27"]
    assert lines("yelp", "kg") == [KG, "0\t0\t30", "1\t0\t30"]
    result = recbole_rmcen.train(dataset="yelp", benchmark_filename=PARTS, **QUICK)
    assert len(held_out(Path(result["run"]), "test")[0]) == 6


def test_amazon_book_takes_listed_ids_and_atomic_knowledge(kgat):
    (kgat / "kg_final.txt").unlink()
    listed = "".join(f"00{item}X {item} m.{item}\n" for item in range(30))
    (kgat / "item_list.txt").write_text("org_id remap_id freebase_id\n" + listed)
    (kgat / "Any.kg").write_text(f"{KG}\nm.1\tauthor\tm.x\n")
    (kgat / "Any.link").write_text(f"{LINK}\n001X\tm.1\nother\tm.y\n")
    prepare_data("amazon-book", kgat)
    assert lines("amazon-book", "test.inter")[1] == "0\t0029X"
    assert lines("amazon-book", "link") == [LINK, "001X\tm.1"]
    assert load_dataset(dataset="amazon-book").file_size_list == [181, 20, 3]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("train.txt", "0 1\n1 2 x", r"train\.txt, line 2: item_id 'x' is not a number"),
        ("train.txt", "0 1 2.5", "line 1: item_id 2.5 is not a whole number"),
        ("test.txt", "0,1,2", "no line with a user and an item"),
        ("item_list.txt", "a b c\nx 0 m\n", "does not list item 1"),
        ("item_list.txt", "a b c\nx 0 m\nx 1 n\n", "line 3: this org_id is listed twice"),
        ("kg_final.txt", None, r"needs kg_final\.txt, or else one \.kg file"),
    ],
)
def test_a_bad_kgat_source_is_named_and_nothing_is_written(kgat, name, content, message):
    (kgat / name).write_text(content) if content else (kgat / name).unlink()
    with pytest.raises(UserError, match=message):
        prepare_data("kgat", kgat)
    assert list(Path().iterdir()) == []
