"""Tensara problems: a folder with def.py."""
