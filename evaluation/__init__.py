"""Scores, curves, figures and the report. Nothing here changes a model."""
