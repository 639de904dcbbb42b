"""An optional tool: the `cvu` command, and folders of results that can be collected and repeated.

A notebook needs none of it to show its results. It is loaded when they are to be saved.

Start with `cli/running.py`, which is `cvu run`: papermill in a loop. Then read `results/journal.py`, which is the other
end. It sits in each kernel, notes what that has run, and saves what it shows.
"""
