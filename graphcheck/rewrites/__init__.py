"""Exact edits of a GraphDef that carry it to other releases."""
