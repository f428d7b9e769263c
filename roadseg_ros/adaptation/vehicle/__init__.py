"""What the vehicle knows about its keyframes: where it drove, and what its range sensor saw."""
