"""From a backbone's name to its table of scores, for all that needs no model.

`opening` turns what the user wrote into a `scorer`. The core has the `shipped` scores of the presets, the synthetic
`observers`, and what is `derived` from another backbone. Any other kind is loaded from `cvu.models` when it is named.
"""
