"""A study's statistics, tables, plots and report."""
