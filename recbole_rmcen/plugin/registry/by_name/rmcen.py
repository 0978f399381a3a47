from recbole_rmcen.rmcen.model import RMCEN

__all__ = ["RMCEN"]
