from recbole_rmcen.plugin.baselines.lkgr import LKGR

__all__ = ["LKGR"]
