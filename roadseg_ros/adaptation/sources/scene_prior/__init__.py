"""The scene prior p(l | S), found from the pictures alone. `source.py` joins its parts."""
