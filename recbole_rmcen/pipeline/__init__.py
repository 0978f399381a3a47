"""One run: settings, data, model, training, evaluation, run folder."""
