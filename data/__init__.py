"""Files in, tasks out. Nothing here knows a model."""
