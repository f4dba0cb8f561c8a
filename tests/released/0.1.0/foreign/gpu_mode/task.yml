files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: reference.py, source: reference.py}
lang: py
description: Double it.
ranking_by: geom
ranked_timeout: 240
tests:
  - {size: 5, seed: 11}
benchmarks:
  - {size: 64, seed: 12}
