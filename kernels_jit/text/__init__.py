"""Reading numbers and lines of LIBSVM text from bytes."""
