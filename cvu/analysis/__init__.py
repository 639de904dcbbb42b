"""The study's statistics, as tidy tables in which rates are percentages. Nothing here draws.

Start with `contrast`, for Tables 1 and 3. `semantic` has Table 4, `replanning` Tables 2 and 5, and `paper` all five.
"""
