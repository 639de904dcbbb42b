"""Tables and sentences as people read them. Nothing here computes a statistic."""
