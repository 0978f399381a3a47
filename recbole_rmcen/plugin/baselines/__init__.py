"""The baselines that RecBole lacks, one in each file."""
