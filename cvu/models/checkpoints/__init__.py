"""Find a model's files and identify them. No weights are read.

`resolving` turns a name into a `checkpoint`, once. `transformers` and `open_clip` know what each library's checkpoints
hold, what they lack, and how a base fills the gaps.
"""
