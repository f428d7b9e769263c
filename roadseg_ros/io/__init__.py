"""Image messages, pictures, videos, bags and data sets, to frames and back."""
