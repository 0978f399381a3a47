"""RMCEN: the paper's equations in torch, and the fitted model's scores in NumPy."""
