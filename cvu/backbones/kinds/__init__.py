"""A `Scorer` for each kind of backbone. `model`, `pairwise` and `scales` hold what several of them share."""
