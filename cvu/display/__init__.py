"""Tables and answers as people read them. Nothing here computes a statistic."""
