from recbole_rmcen.models.rmcenplus import RMCENPlus

__all__ = ["RMCENPlus"]
