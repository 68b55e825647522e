"""The default link predictor: pair features, the stack trained on them, and its evaluation."""
