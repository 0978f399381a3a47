from recbole_rmcen.plugin.baselines.cgkgr import CGKGR

__all__ = ["CGKGR"]
