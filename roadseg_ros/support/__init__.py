"""Small helpers that know nothing of roads."""
