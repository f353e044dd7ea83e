"""Standard errors, tests and intervals for unpenalised linear models."""
