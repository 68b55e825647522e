"""Block models: one variational engine for every kind of network and sampling design."""
