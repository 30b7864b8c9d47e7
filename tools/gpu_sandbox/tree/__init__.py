"""Plans where files go in a directory, and puts them there. Knows nothing of GPUs."""
