"""Map files: GeoJSON, GeoJSON sequences, GeoPackages, shapefiles and GeoDataFrames."""
