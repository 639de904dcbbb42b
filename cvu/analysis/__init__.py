"""Statistics. Each function returns a tidy table, in which rates are percentages. Nothing here draws."""
