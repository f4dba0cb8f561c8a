"""The part of a build that runs the problem's code."""
