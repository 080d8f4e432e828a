"""From source pixels to model pixels and back: lenses, foveation and canvas packing."""
