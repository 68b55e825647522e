"""The models that forecast a load, and the methods that put them together."""
