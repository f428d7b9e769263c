"""The messages of ROS 2 and ROS 1 bags, read without ROS, however damaged the files are."""
