"""An optional tool: score the study with a model, a function or a file of your own.

The core has the shipped scores and the synthetic observers. It loads one of the `kinds` here when a user names it, as
in `hf:./folder`, `py:scorer.py:score` or `mine.csv`, or when a preset lacks the scores of some picture or query.

Start with `kinds/function.py`, which is the shortest way to fill a table of scores. Then read `kinds/model.py`: it
finds a model with `checkpoints`, loads it with `adapters`, and keeps what it has scored in the `store`.
"""
