"""Tensile, the generator of rocBLAS's matrix kernels, run on one logic file at a time."""
