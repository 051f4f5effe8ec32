"""Random types and planted faults, against a model that does not cooperate. See `model`."""
