"""Policies for actions described by features, with or without biased feedback."""
