"""Signing keys and signed records."""
