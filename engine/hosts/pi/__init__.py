"""pi, and omp, which grew out of it."""
