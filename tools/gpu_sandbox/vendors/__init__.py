"""What is particular to NVIDIA or AMD."""
