"""Never returns."""

CASE = {"expect": {"time_limit": ""}, "timeout": 0.5}


def run(x, out):
    while True:
        pass
