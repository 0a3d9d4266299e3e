"""Bytes to text, and text to YAML, within limits: for data, params and the model catalog alike."""
