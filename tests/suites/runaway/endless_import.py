"""Never finishes loading, and ignores the polite signals."""

import signal
import time

CASE = {"expect": {"time_limit": "loading"}, "timeout": 0.5}
for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
    signal.signal(number, signal.SIG_IGN)
time.sleep(120)
