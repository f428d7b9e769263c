"""The adapter node and its parts."""
