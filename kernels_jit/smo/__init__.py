"""Sequential minimal optimisation of the SVM dual."""
