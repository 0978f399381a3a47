from recbole_rmcen.plugin.baselines.kgic import KGIC

__all__ = ["KGIC"]
