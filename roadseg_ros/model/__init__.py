"""The model, its training and its file format."""
