"""The memory that referee and player share, and the description of what lies in it. Both sides run this code."""
