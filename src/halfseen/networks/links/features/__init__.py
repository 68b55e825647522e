"""What the predictor knows of a pair: named columns of numbers, from every kind of data."""
