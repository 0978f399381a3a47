"""Using one saved run. Scores from its vectors need neither torch nor RecBole."""
