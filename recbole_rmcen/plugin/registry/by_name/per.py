from recbole_rmcen.plugin.baselines.per import PER

__all__ = ["PER"]
