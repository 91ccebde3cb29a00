"""One module for each file format. Each has `render(grid)`, which returns the file's content."""
