"""What is particular to ROCm: GPU targets, kernel pruning and the layout of its trees."""
