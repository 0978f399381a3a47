from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score, roc_auc_score

from recbole_rmcen.core.ragged import Ragged
from recbole_rmcen.evaluation.calibration import calibrate
from recbole_rmcen.evaluation.metrics import auc, best_f1_threshold, f1, gauc
from recbole_rmcen.plugin.scoring import lists

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)
# Few distinct scores, so that most cases have ties.
rows = st.lists(st.tuples(st.integers(0, 1), st.integers(-3, 3), st.integers(1, 3)), min_size=2)


def columns(table):
    labels, scores, users = np.array(table).T
    assume(0 < labels.sum() < len(labels))
    return labels, (scores / 7).astype(np.float32), users


@quick
@given(rows)
def test_auc_equals_scikit_learn(table):
    labels, scores, _ = columns(table)
    assert auc(labels, scores) == pytest.approx(roc_auc_score(labels, scores), abs=1e-12)


@quick
@given(rows)
def test_gauc_is_the_plain_mean_of_each_users_auc(table):
    labels, scores, users = columns(table)
    masks = [users == user for user in set(users)]
    each = [roc_auc_score(labels[own], scores[own]) for own in masks if len(set(labels[own])) == 2]
    assert gauc(labels, scores, users) == (pytest.approx(np.mean(each)) if each else None)


@quick
@given(rows)
def test_f1_equals_scikit_learn_and_the_threshold_is_the_best(table):
    labels, scores, _ = columns(table)
    expected = {cut: f1_score(labels, scores >= cut) for cut in set(scores.tolist())}
    assert {cut: f1(labels, scores, cut) for cut in expected} == pytest.approx(expected)
    best = f1(labels, scores, best_f1_threshold(labels, scores))
    assert best == pytest.approx(max(expected.values()))


def test_auc_stays_exact_past_the_whole_numbers_of_float32():
    labels = np.arange(400_000) % 2
    assert auc(labels, np.arange(400_000, dtype=np.float32)) == 200_001 / 400_000


def test_calibration_recovers_a_known_curve():
    generator = np.random.default_rng(0)
    scores = generator.normal(30, 10, 50_000)
    labels = generator.random(50_000) < 1 / (1 + np.exp(-(0.2 * scores - 5)))
    found = calibrate(labels.astype(int), scores)
    assert (found.slope, found.intercept) == pytest.approx((0.2, -5), rel=0.03)


def ranked(scores, answers, seen, k, candidates=None):
    own = [
        None if m is None else Ragged.of_matrix(sp.csr_array(m))
        for m in (answers, seen, candidates)
    ]
    table = torch.tensor(scores, dtype=torch.float32)
    model = SimpleNamespace(n_items=table.shape[1])
    return lists.rank(model, lambda users: table[users], [lists.Task(*own)], k)[0][0]


def test_the_right_answer_ranks_last_among_ties_and_seen_items_are_masked():
    found = ranked([[9, 1, 1, 9, 2, 0]], [[0, 1, 0, 0, 0, 0]], [[0, 0, 0, 1, 0, 0]], k=6)
    assert found.items.tolist() == [[4, 2, 1, 5, 0, 0]]
    assert found.hits().tolist() == [[False, False, True, False, False, False]]


@pytest.mark.parametrize("seed", range(10))
def test_ranking_equals_a_plain_sort(seed, monkeypatch):
    monkeypatch.setattr(lists, "_SCORES_AT_ONCE", 40)
    monkeypatch.setattr(lists, "_FEWEST_USERS", 2)
    generator = np.random.default_rng(seed)
    scores, kinds = generator.integers(4, size=(2, 9, 12))
    kinds[:, 0] = 0
    candidates = generator.random(kinds.shape) < 0.6 if seed % 2 else None
    found = ranked(scores, kinds == 1, kinds == 2, 7, candidates)

    expected = []
    for user in np.flatnonzero((kinds == 1).any(axis=1)):
        allowed = kinds[user] != 2
        if candidates is not None:
            allowed &= candidates[user] | (kinds[user] == 1)
        order = sorted((-scores[user, i], kinds[user, i] == 1) for i in range(1, 12) if allowed[i])
        expected.append(([hit for _, hit in order] + [False] * 7)[:7])
    assert found.hits().tolist() == expected
