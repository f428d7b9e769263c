"""Training the network of the `learned` features. Only this room needs PyTorch."""
