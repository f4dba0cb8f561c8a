"""The clock: each device's rig, the sampling and calibration that drive it, and the arithmetic on its readings."""
