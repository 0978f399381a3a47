"""Each benchmark's reader, published counts, terms and files."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from recbole_rmcen.files.benchmarks import kgat, latest_small, next_item, online_retail, published
from recbole_rmcen.files.benchmarks.download import Download
from recbole_rmcen.files.datasets.atomic import Tables

ANY_OF_KGATS = "kgat"


@dataclass(frozen=True)
class Benchmark:
    read: Callable[[Path], Tables]
    counts: tuple[int, ...]
    """Users, items, rows, entities, relations and triples, as far as they are published."""
    terms: str
    downloads: tuple[Download, ...] = ()
    where: str = ""
    """What to do in place of a download."""


def _github(repository: str, commit: str) -> Callable[[str, str], Download]:
    base = f"https://raw.githubusercontent.com/{repository}/{commit}"
    return lambda path, checksum: Download(f"{base}/{path}", checksum)


def _grouplens(name: str, checksum: str, *members: str) -> Download:
    url = f"https://files.grouplens.org/datasets/movielens/{name}.zip"
    return Download(url, checksum, tuple(f"{name}/{member}" for member in members))


_kgic = _github("CCIIPLab/KGIC", "d4cae0de64ab22489505d5dd2a976fefce6853a2")
_hetrec = _github("safe-2000/DDHKI", "56a3a8397c38017d7239307369e0b4f45efefbfd")
_mkr = _github("hwwang55/MKR", "d6bb77c426960bc04f5d88c39f09d87a844776b4")
_kgcn = _github("hwwang55/KGCN", "2363ca2ddc66a79860629b2e0ec6ad23c57697c8")
_kgat = _github(
    "xiangwang1223/knowledge_graph_attention_network", "c03737be46ac26a0b5431efe149828e982ffbbfb"
)
_s3rec = _github("aHuiWang/CIKM2020-S3Rec", "49a890dcb516c9ed3126564495234ea74d5cd566")
# GroupLens's own address has whichever version is the latest.
_kb4rec = _github("rexrex9/kb4recMovielensDataProcess", "894daf945d5579e73044a3f92fda7feca98bf997")
_lightkg = _github("1371149/LightKG", "4776f9aadfb3dfd3296665e4d6c9135baa02b6a2")

_KG_CREDIT = "The KG is by Hongwei Wang et al."
_MOVIELENS = (
    "The ratings are GroupLens's, for research: cite Harper and Konstan (2015), and ask GroupLens "
    f"before you redistribute them or use them commercially. {_KG_CREDIT}"
)


def _next_item(category: str, counts: tuple[int, ...], *checksums: str) -> Benchmark:
    paths = (f"data/{name}" for name in next_item.file_names(category))
    return Benchmark(
        partial(next_item.read_next_item, category),
        counts,
        "The reviews were collected by McAuley et al., for research that cites them, and prepared "
        "by Zhou et al. for S3-Rec (CIKM 2020).",
        tuple(map(_s3rec, paths, checksums)),
    )


BENCHMARKS = {
    "lastfm": Benchmark(
        published.read_lastfm,
        (1_872, 3_846, 42_346, 9_366, 60, 15_518),
        f"The data is Last.fm's, from HetRec 2011, for non-commercial use only. {_KG_CREDIT}",
        (
            _kgic(
                "data/music/ratings_final.txt",
                "a1589f7ff2f36ea25c946900e38c941eb6d8fae27422b32c73dc571d731e1c70",
            ),
            _kgic(
                "data/music/kg_final.txt",
                "ff58147005e774652ebf435e9a8c3f0c3e2ffe9a54087eab00fd9c5413040bc8",
            ),
            _kgic(
                "data/music/item_index2entity_id.txt",
                "496475ddc39b0e15956c58b86d0566bce96bf51c7daaa49d66bc1b9fefaeef1a",
            ),
            _hetrec(
                "ddhki/data/music/user_artists.dat",
                "001400dc3c7d2667fca6e4ea6dc6acc31a9dd28ad5cd0f74cea988c019934d3b",
            ),
            _hetrec(
                "ddhki/data/music/user_friends.dat",
                "9a3a8f7fa5f5ec832335e5b58ed69a4cf27c6f6f6afcde62134810eea46445a7",
            ),
            _hetrec(
                "ddhki/data/music/artists.dat",
                "c173881362c6b28551368fecb3c0be5a6a30a6cd859e1f5775413dfe46d48648",
            ),
        ),
    ),
    "book-crossing": Benchmark(
        published.read_labelled,
        (17_860, 14_967, 139_746, 77_903, 25, 151_500),
        f"The data was collected by Ziegler et al., for research that cites them. {_KG_CREDIT}",
        (
            _kgic(
                "data/book/ratings_final.npy",
                "d223b814c1a2c313eb030767d8b828ffad6f6341111b1911e485e008885071ba",
            ),
            _kgic(
                "data/book/kg_final.txt",
                "60a4a2c2e6f101fbbd5763c72be3ed4f565498e7f6c8660eb19fe598dc7158b2",
            ),
        ),
    ),
    "ml-1m": Benchmark(
        published.read_ml_1m,
        (6_036, 2_347, 753_774, 7_008, 7, 20_782),
        _MOVIELENS,
        (
            _grouplens(
                "ml-1m",
                "a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
                "ratings.dat",
                "movies.dat",
            ),
            _mkr(
                "data/movie/item_index2entity_id.txt",
                "ba88da11d2fffdcea4fc0d73f1fd16f5478d8fcfb362e16331dc30cceea81f60",
            ),
            _mkr(
                "data/movie/kg.txt",
                "60d0a28e8646423654b47a36b4438dcd70a87ac90a7d1512ef0cf59f19c869a9",
            ),
        ),
    ),
    "ml-20m": Benchmark(
        published.read_ml_20m,
        (138_159, 16_954, 13_501_622, 102_569, 32, 499_474),
        _MOVIELENS,
        (
            _grouplens(
                "ml-20m",
                "96f243c338a8665f6bcc89c53edf6ee39162a846940de6b7c8c48aeada765ff3",
                "ratings.csv",
                "movies.csv",
            ),
            _kgcn(
                "data/movie/item_index2entity_id.txt",
                "204def418fad445b28b8c6ff61590d03e960c2854b66ac893242c2b7e0577834",
            ),
            _kgcn("data/movie/kg.txt", "git:55b4f9106fd7cb5cf9ab146fb68a0c9ad028ea81"),
        ),
    ),
    "amazon-book": Benchmark(
        kgat.read_kgat,
        (70_679, 24_915),
        "The reviews were collected by McAuley et al., for research that cites them; linked to "
        "Freebase by KB4Rec; and split by Xiang Wang et al.",
        (
            _kgat(
                "Data/amazon-book/train.txt",
                "4d10106bb06a77e11df660429903c0067aeb85b86431807836b0d8b7edc30c38",
            ),
            _kgat(
                "Data/amazon-book/test.txt",
                "f47eff9d35fb95c07d74251a991478a84095ce6c5969b0dafcb4afe99fc716ec",
            ),
            _kgat(
                "Data/amazon-book/item_list.txt",
                "efea8518cd68e515584fdfbfca95f318b25ef551c64498c5935897c2b02e436f",
            ),
            _lightkg(
                "dataset/Amazon-book/Amazon-book.kg",
                "304a11bacd56780a1ccc6af6f9e8d98d61c4d3793539559eb91cd18acf90378a",
            ),
            _lightkg(
                "dataset/Amazon-book/Amazon-book.link",
                "17f25f12cbea7917a693c334e1f7954f525d2ef37ed53f9383846a6841ab493b",
            ),
        ),
    ),
    "beauty": _next_item(
        "Beauty",
        (22_363, 12_101, 198_502),
        "226cce9c3105299ca0db9615d7d3fb32b3175e90da43100ae352599f0f0107b8",
        "129e40f67486f6877eff0f5318cfa8530ee8ac23d8b0d1de04e1bb7a2ba0b2d4",
    ),
    "sports": _next_item(
        "Sports_and_Outdoors",
        (35_598, 18_357, 296_337),
        "2a095e0648872beb9982408958290f5d655db5be2911c3756b5446de9f0b8de2",
        "7fb10733ac4f1811384a52144cdefa7fcc7536fa80a7232c5da9bd789155c34b",
    ),
    "toys": _next_item(
        "Toys_and_Games",
        (19_412, 11_924, 167_597),
        "176c680c688d497598c4a89a03b402c0fe78d795e5db335c2e78dd5f2d778a3f",
        "d371acd25101eedac04afc727626464b7acec770c4eda708705d51eb76eb1ad0",
    ),
    "online-retail": Benchmark(
        online_retail.read_online_retail,
        (4_339, 3_665),
        "The data is from the UCI Machine Learning Repository: cite Chen, Sain and Guo (2012).",
        where="Get `Online Retail.xlsx` from https://archive.ics.uci.edu/dataset/352/online+retail",
    ),
    "ml-latest-small": Benchmark(
        latest_small.read_latest_small,
        (610, 9_724, 100_836),
        "The data is GroupLens's, for research: cite Harper and Konstan (2015), and ask GroupLens "
        "before you use it commercially.",
        (
            _kb4rec(
                "data_set/ml-latest-small/orginal/ratings.csv",
                "80da8b3393dae325bbba5a31f291a6ba55d8d4f4396de3c456f2c1635b1b70e8",
            ),
            _kb4rec(
                "data_set/ml-latest-small/orginal/movies.csv",
                "c47b783f23eb304413307e1bb05335e427737da20ec8d3c0e96335567dd5f3dc",
            ),
        ),
    ),
    ANY_OF_KGATS: Benchmark(
        kgat.read_kgat,
        (),
        "Train on it with --benchmark_filename=[train,valid,test].",
        where="It is a format, so get a data set in that format",
    ),
}
