"""Trusted: holds the signing key and the records. Imports neither torch, nor a problem, nor a submission."""
