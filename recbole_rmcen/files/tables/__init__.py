"""Tables as users have them, and their import."""
