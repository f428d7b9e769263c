"""Labelled pictures, and the tables that say what their labels mean."""
