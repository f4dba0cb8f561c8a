"""`grade profile`: Nsight Compute, around `grade debug`."""
