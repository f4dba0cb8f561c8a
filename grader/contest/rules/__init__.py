"""What contestants and organisers may do, and what comes of it. Nothing here knows of HTTP."""
