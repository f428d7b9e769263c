"""Classifiers over uint8 features."""
