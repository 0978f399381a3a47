"""Asking a RecBole model for the scores that the metrics need."""
