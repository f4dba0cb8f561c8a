"""The part of `grade debug` that imports torch, and runs both the problem's code and the submission's."""
