"""Student models: the protocols, the registry of families, prediction and tracking."""
