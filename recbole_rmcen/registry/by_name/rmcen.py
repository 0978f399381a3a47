from recbole_rmcen.models.rmcen import RMCEN

__all__ = ["RMCEN"]
