"""Runs inside a TensorFlow's own interpreter: Python 3.6, numpy and TensorFlow only."""
