"""Labels as folders, videos and bags."""
