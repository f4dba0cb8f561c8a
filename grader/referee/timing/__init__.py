"""The clock: each device's rig, the sampling and calibration that drive it, and the arithmetic on its readings.

- The flush makes persisting L2 lines ordinary, overwrites twice the L2's size, and discards that, so that the call does
  not pay for the write-back.
- An empty round runs a 6 µs kernel, whose length is taken out again. The first calibration counts, since it is in the
  context that the submission gets and switches differ a little in each. If the second is clearly lower, something
  slowed the first, and the second counts.
- Short calls that return behind the closed gate get the early hand-shake. A wrong early round, or early ones half a
  switch slower than the warm-up, restart the case late, once, with twice the rounds. A wrong late round is final.
- A short call with a closing sync gets the early hand-shake too, and for one of up to 20 ms `player.closer` queues the
  late flag. A call that is wrong or no quicker that way, ends with `.item()`, or has a result to copy after its sync is
  timed late, with a note. At most one wrong answer in a case is forgiven.
- A stopped host's core may sleep: keeping it awake costs far more on a busy host than it saves on an idle one.
- Rounds leave gaps, so a short kernel runs at a higher SM clock than it would back to back. Each case records that
  clock.
- Control rounds are empty ones among the samples. They never change a time, but slow ones end the grading.
- The doubt for many launches goes by the host's time to queue them. So it is too much on a slow host, and too little
  for quick launches from C++.
- The floor is an empty kernel or, if the problem reads all its inputs, the smallest call's bytes at the card's peak
  bandwidth. A median just under it is raised to it. On a CPU it is the calibration's error, and the lower calibration
  is subtracted.
"""
