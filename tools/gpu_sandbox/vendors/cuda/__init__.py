"""What is particular to CUDA."""
