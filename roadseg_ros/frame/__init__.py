"""One camera frame: its view, its small picture, whether it is usable, and painting its labels."""
