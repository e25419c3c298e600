"""Reading and writing files: images, tables, rasters, vectors and atomic writes."""
