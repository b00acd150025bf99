"""Frozen networks that stand in front of a method, which then sees features in place of images."""
