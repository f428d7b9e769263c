"""The scene prior p(l | S) that follows this camera. `scene.py` puts its parts together."""
