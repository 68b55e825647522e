"""The earlier tokeniser, which only the network readers still use."""
