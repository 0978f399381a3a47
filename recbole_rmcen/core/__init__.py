"""The types that every layer shares, and errors."""
