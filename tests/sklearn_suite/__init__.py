"""scikit-learn's own tests, under fastclf.accel. They take too long for CI: `python -m tests.sklearn_suite`."""
