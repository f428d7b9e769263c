"""Sources of labels: evidence for each class and cell of a batch of keyframes."""
