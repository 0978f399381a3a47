"""Small generated logs in time, each with a pattern that a model should find."""

import numpy as np
import pandas as pd

START, N_ITEMS = pd.Timestamp("2024-01-01"), 40
GENRES = pd.DataFrame({"item": range(N_ITEMS), "genre": [f"g{n // 5}" for n in range(N_ITEMS)]})


def chains(n_users=200, seed=0):
    """Item n is mostly followed by n + 1. `step` is a position, and `time` a date."""
    generator, rows = np.random.default_rng(seed), []
    for user in range(n_users):
        day, item = generator.uniform(0, 80), generator.integers(N_ITEMS)
        for step in range(generator.integers(4, 10)):
            rows.append((user, item, step, START + pd.Timedelta(hours=round(24 * day))))
            day += generator.uniform(0.5, 4)
            item = (item + 1) % N_ITEMS if generator.random() < 0.8 else generator.integers(N_ITEMS)
    return pd.DataFrame(rows, columns=["user", "item", "step", "time"])


def shop(seed=0):
    """Each customer has a staple, n % 10, in most baskets. Of the items from 20 on, one comes into
    fashion every five days and sells for fifteen, up to item 39. Others are bought at random.
    """
    generator, rows = np.random.default_rng(seed), []
    for user in range(120):
        for day in np.flatnonzero(generator.random(100) < 0.08):
            in_fashion = 20 + max(day // 5 - generator.integers(3), 0)
            basket = {in_fashion, generator.integers(10, 20)}
            basket |= {user % 10} if generator.random() < 0.8 else set()
            rows += [(user, item, START + pd.Timedelta(days=day), "purchase") for item in basket]
    return pd.DataFrame(rows, columns=["user", "item", "time", "event"])


def pairs(column, strong, weak, seed=0):
    """A user has two of the items below 20, one in a `strong` way and one in a `weak` way. They go
    on to the strong one's partner, which is 20 higher.
    """
    generator, rows = np.random.default_rng(seed), []
    for user in range(500):
        first, second = generator.choice(20, 2, replace=False)
        rows += [(user, first, 0, strong), (user, second, 0, weak), (user, first + 20, 1, strong)]
    rows.append((0, 0, 2, strong))
    return pd.DataFrame(rows, columns=["user", "item", "time", column])


def tastes(column, strong, weak, seed=0):
    """With no times. Items fall in tens. A user has three to seven of one ten in a `strong` way,
    and just three of another in a `weak` way.
    """
    generator, rows = np.random.default_rng(seed), []
    for user in range(300):
        own, other = 10 * generator.permutation(8)[:2]
        rows += [
            (user, own + n, strong) for n in generator.permutation(10)[: generator.integers(3, 8)]
        ]
        rows += [(user, other + n, weak) for n in generator.permutation(10)[:3]]
    return pd.DataFrame(rows, columns=["user", "item", column])


def pauses(seed=0):
    """A user has two of the items below 20, a day or 30 days apart. After a short pause they go on
    to the first one's partner, which is 20 higher, and after a long one to the second's.
    """
    generator, rows = np.random.default_rng(seed), []
    for user in range(1000):
        first, second = generator.choice(20, 2, replace=False)
        day, is_long = generator.uniform(0, 300), generator.random() < 0.5
        rows += [(user, first, day - (30 if is_long else 1)), (user, second, day)]
        rows.append((user, 20 + (second if is_long else first), day + 0.5))
    return pd.DataFrame(rows, columns=["user", "item", "time"])
