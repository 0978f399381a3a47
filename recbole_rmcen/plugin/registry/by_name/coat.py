from recbole_rmcen.plugin.baselines.coat import COAT

__all__ = ["COAT"]
