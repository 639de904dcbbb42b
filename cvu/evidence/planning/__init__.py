"""What to take next, without peeking.

On the `terms` that a user sets, `fitting` makes `rules`, `judging` compares their `outcomes`, and a `planner` runs one.
"""
