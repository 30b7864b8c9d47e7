"""What is particular to NVIDIA or AMD. `interface.py` says what each vendor provides."""
