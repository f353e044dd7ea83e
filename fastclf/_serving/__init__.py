"""A fitted pipeline, compiled so that a raw record is answered without scikit-learn."""
