"""What both nodes are built on."""
