"""Loads and validates the user's settings."""
