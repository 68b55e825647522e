"""Mixing experts online: the published rules, and the blend behind the default method."""
