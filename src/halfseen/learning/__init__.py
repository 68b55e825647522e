"""What the fields share: the neural network, trees, regression, priors and Gaussian processes."""
