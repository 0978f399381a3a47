"""The protocol: which rows are held out, and the metrics on them."""
