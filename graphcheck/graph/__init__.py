"""Reading and editing GraphDefs, with no knowledge of files or releases."""
