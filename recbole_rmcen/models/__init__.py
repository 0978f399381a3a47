"""One file per model, composed from the parts in `nn`."""
