"""A run's numbers as they are judged, and the rules for what counts as slower."""
