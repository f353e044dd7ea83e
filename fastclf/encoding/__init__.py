"""From a table's raw columns to the numbers that a model takes."""
