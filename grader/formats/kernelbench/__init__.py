"""KernelBench problems: a file with Model, get_inputs and get_init_inputs."""
