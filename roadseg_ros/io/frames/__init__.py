"""Frames from image messages, pictures, videos and bags."""
