"""The ROS 2 side: convert, call the core, publish. No other package imports rclpy."""
