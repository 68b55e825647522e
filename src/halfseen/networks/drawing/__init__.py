"""Pictures of a network: overlay -> scenes -> layout -> painting -> a section of a report."""
