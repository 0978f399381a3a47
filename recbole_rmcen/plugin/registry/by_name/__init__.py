"""One module per model, under the name that RecBole's `get_model` imports."""
