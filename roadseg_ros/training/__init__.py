"""Fitting a model to labelled frames."""
