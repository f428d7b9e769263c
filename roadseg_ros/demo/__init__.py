"""The demo: a drive through both nodes, with frozen and adapted labels side by side."""
