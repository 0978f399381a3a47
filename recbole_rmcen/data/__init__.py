"""Reading, checking and converting files."""
