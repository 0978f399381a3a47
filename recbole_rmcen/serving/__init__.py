"""Using one saved run. It needs neither the data set, nor torch, nor RecBole."""
