"""Where logits come from: a preset, a model, a file, an observer or a Python function.

`opening` turns what the user wrote into a `scorer` of one of the `kinds`. A model is found by `checkpoints` and loaded
by `adapters`, and what it scores is kept in the `store`.
"""
