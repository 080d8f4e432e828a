"""A run: sources are read, the engine is stepped in this process or on Ray, and the outputs are written."""
