"""Plain results to text and documents: one module a format."""
