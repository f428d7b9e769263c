"""Learning from unlabelled frames: the Sequential Bayesian Model Update."""
