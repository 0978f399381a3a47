"""The docs' commands and programs, run as written on small stand-ins for their data."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import INTER, KG, LINK, ROOT, planted_rows, write_table

from recbole_rmcen.plugin.config import resolve

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = [page for page in PAGES if page.stem not in ("results", "speed", "adding-a-model")]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)
# These need a network, other processes or files that we cannot ship. Other tests cover them.
ELSEWHERE = re.compile(r"data prepare|--cluster|BX-Book|^(python3? |pip |torchrun )")
ID_IN_DOCS = {"u0": "196", "u1": "22", "i0": "50", "i4": "172", "i8": "181", "i1": "242"}


@pytest.fixture
def stand_ins(monkeypatch):
    rows = [[ID_IN_DOCS.get(name, name) for name in row] for row in planted_rows()]
    items = {
        item: ["Action", "Drama", "Horror", "War"][at % 4]
        for at, item in enumerate(sorted({i for _, i in rows}))
    }
    for name in ("ml-100k", "lastfm", "book-crossing", "ml-1m", "ml-latest-small"):
        stem = f"dataset/{name}/{name}"
        timed = [(*row, 5, time) for time, row in enumerate(rows)]
        write_table(Path(f"{stem}.inter"), INTER + "\trating:float\ttimestamp:float", timed)
        write_table(Path(f"{stem}.kg"), KG, [(i, "genre", g) for i, g in items.items()])
        write_table(Path(f"{stem}.link"), LINK, [(item, item) for item in items])
        write_table(Path(f"{stem}.net"), "source_id:token\ttarget_id:token", [("196", "22")])
    Path("ratings.csv").write_text("user,item\n" + "".join(f"{u},{i}\n" for u, i in rows))
    Path("items.csv").write_text("item,genres\n" + "".join(f"{i},{g}\n" for i, g in items.items()))
    Path("mine.py").write_text(dict(BLOCK.findall(text(ROOT / "docs/baselines.md")))["python"])

    Path("small.yaml").write_text("epochs: 1")
    defaults = [*resolve.recbole_default_files(), Path("small.yaml")]
    monkeypatch.setattr(resolve, "recbole_default_files", lambda: defaults)
    monkeypatch.setattr("recbole_rmcen.studies.planning._seed_list", lambda *given: [1])
    monkeypatch.setattr("recbole_rmcen.studies.reports.writing._plots", lambda comparison: {})
    monkeypatch.setattr(sys, "path", sys.path.copy())


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.usefixtures("stand_ins", "in_process")
@pytest.mark.parametrize("page", [p for p in MANUAL if BLOCK.search(text(p))], ids=lambda p: p.stem)
def test_a_pages_examples_run(page, rmcen, monkeypatch):
    # RecBole's own Config insists on its own copy of ml-100k, and on 300 epochs.
    monkeypatch.setattr(sys, "argv", ["docs", "--epochs=1"])
    n_run, names = 0, {}
    for language, block in BLOCK.findall(text(page)):
        if named := re.match(r"# (\w+\.\w+)\n", block):
            Path(named[1]).write_text(block)
        elif language == "python" and "run_recbole(" in block:
            exec(block.replace('"ml-100k"', '"lastfm"'), {})
        elif language == "python":
            exec(block, names)
        elif language == "sh":
            commands = re.split(r"\n| && ", block.replace("\\\n", "").replace(".venv/bin/", ""))
            for command in (each for each in commands if not ELSEWHERE.search(each)):
                if command.startswith("printf"):
                    subprocess.run(["sh", "-c", command], check=True)
                elif command.startswith("rmcen"):
                    # In this one process, runs cannot be at once.
                    words = shlex.split(command.replace("--jobs 2", "--jobs 1"), comments=True)
                    status, _, err = rmcen(*words[1:])
                    assert status == 0, f"{command}\n{err}"
                else:
                    assert command in ("", "pytest -n 2")
        n_run += 1
    assert n_run == text(page).count("```") // 2


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.M)
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{path}#{anchor}"


def test_the_results_page_shows_the_results_files():
    page = text(ROOT / "docs/results.md")
    rendered = runpy.run_path(str(ROOT / "experiments/render.py"))["rendered"]
    assert rendered(page) == page
    assert rendered(page.replace("within noise:", "holds:")) == page
