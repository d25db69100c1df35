"""The node-by-node rewrites. `graphcheck.rewrites.table` lists them."""
