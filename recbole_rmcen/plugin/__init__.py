"""All that our models need of RecBole. Importing this package imports neither it nor torch."""
