"""Many cameras, one accelerator: the detector looks only where a look is worth most."""
