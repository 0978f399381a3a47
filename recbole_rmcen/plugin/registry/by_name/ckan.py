from recbole_rmcen.plugin.baselines.ckan import CKAN

__all__ = ["CKAN"]
