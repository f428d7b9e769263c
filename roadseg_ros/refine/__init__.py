"""From class probabilities on the cell grid to a mask that follows edges."""
