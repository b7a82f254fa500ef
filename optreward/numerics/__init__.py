"""What kernels are built from: vectors, random streams, elementary functions and the cache."""
