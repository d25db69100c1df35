"""The one door to a real TensorFlow: a worker process and its client."""
