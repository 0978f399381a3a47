"""Which entities a set of items reaches at each hop (Eq. 1-4), in SciPy."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from recbole_rmcen.core.errors import UserError

MAX_SET_ENTRIES = 50_000_000


def heads_by_hop(
    seeds: sp.csr_array, steps: sp.csr_array, hops: int, as_sets: bool
) -> Iterator[sp.csr_array]:
    """For each row of seeds, the weights of the heads of hop 1, then of hop 2, and so on."""
    yield seeds
    for _ in range(1, hops):
        shape = (seeds.shape[0], steps.shape[0])  # The items are the first heads.
        heads = sp.csr_array((seeds.data, seeds.indices, seeds.indptr), shape)
        yield (seeds := reached(heads, steps) if as_sets else heads @ steps)


def reached(start: sp.csr_array, steps: sp.csr_array) -> sp.csr_array:
    most = np.minimum(start @ np.diff(steps.indptr), steps.shape[1]).sum()
    if most > MAX_SET_ENTRIES:
        raise UserError(
            f"With neighbourhood=sets, one hop could hold {most:,.0f} entries; the limit is "
            f"{MAX_SET_ENTRIES:,}. Use neighbourhood=walks, which stores no sets."
        )
    return (start @ steps).sign()
