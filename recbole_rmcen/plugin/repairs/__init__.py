"""Every repair to RecBole 1.2, and nothing else.

Each is applied when the RecBole module that needs it is imported. docs/recbole.md lists them.
"""

from wrapt import register_post_import_hook

from recbole_rmcen.plugin.repairs import baselines, libraries, processes
from recbole_rmcen.plugin.repairs.libraries import without_tensorboard

__all__ = ["install", "without_tensorboard"]


def install() -> None:
    libraries.guard_imports()
    for repairs in (libraries.REPAIRS, baselines.REPAIRS, processes.REPAIRS):
        for module, repair in repairs.items():
            register_post_import_hook(repair, module)
