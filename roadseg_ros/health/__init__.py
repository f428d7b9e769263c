"""Whether the labels can be trusted, and what to do when they cannot."""
