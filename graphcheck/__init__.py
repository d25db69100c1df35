"""Find out which TensorFlow releases run a model, and re-export it for yours."""

__version__ = "0.1.0"
