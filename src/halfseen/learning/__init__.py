"""What the fields share: the neural network, trees, regression and the Gaussian process."""
