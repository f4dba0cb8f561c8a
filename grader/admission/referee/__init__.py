"""The admission tests that run a problem's code, through `Grader._inspect`."""
