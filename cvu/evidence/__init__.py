"""An optional tool: the paper's questions for utilities from anywhere, and a planner that acts on the answers.

Here a cue is any evidence, such as a passage, a test or a sensor. There are no pictures, and no oracle.

Start with `table`, which has the `Evidence` that everything else takes. Then follow a user's file through `reading`,
`measures`, `summary` and `findings`, as notebook 19 does. `planning` fits a policy to the same table, on
whichever states its `graph` has. `measuring` makes such a table from a user's function.
"""
