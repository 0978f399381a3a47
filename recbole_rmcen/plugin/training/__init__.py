"""Trainers, built on RecBole's."""
