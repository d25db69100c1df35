"""TensorFlow releases as data, and the names that people give them."""
