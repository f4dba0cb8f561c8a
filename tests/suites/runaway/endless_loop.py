"""Never returns."""

CASE = {"expect": "time_limit", "timeout": 1}


def run(x, out):
    while True:
        pass
