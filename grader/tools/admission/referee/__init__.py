"""The admission tests that run a problem's code, through `Engine.inspect`."""
