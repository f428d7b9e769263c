"""From a picture to a uint8 feature vector for each cell of the grid."""
