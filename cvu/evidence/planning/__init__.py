"""What to take next, without peeking: `fitting` makes `rules`, `judging` compares them, and a `planner` runs one."""
