"""Sources: where the rows live. No name here is public."""
