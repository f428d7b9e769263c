"""The libraries that Ubuntu lacks, kept inside a colcon workspace and apart from the system's."""
