"""The parts that models are composed of. Nothing here knows RecBole."""
