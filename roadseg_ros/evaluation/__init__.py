"""Scoring models and update rules on labelled streams."""
