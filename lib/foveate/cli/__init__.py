"""The commands and the console. This is the only part of the library that may start the Ray graph."""
