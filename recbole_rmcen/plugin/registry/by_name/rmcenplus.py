from recbole_rmcen.plus.model import RMCENPlus

__all__ = ["RMCENPlus"]
