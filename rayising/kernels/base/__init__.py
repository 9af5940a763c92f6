"""How kernels are compiled, vector code, and random bits."""
