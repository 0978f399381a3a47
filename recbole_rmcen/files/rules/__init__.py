"""What rows mean: ratings, repeats, links to entities, and relations that leak."""
