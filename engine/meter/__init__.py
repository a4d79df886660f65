"""How full a window is: its size, its budget, the pressure on it and what fills it."""
