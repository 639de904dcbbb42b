"""A `Scorer` for each kind of backbone that a user brings.

    function.py      a Python function, called once
    file.py          a table that was scored elsewhere
    model.py         `hf:` and `open_clip:`, which embed each picture and each text once
    generative.py    `vlm:`, which pays for each pair of them
    script.py        `py:`, likewise

The last two build on `pairwise`. `scales` checks that a user's scores are logits.
"""
