"""The fitted model, which needs neither torch nor RecBole."""
