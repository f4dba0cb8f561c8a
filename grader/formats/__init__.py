"""Adapters from each problem format onto the one problem model."""
