"""A sweep with all that it takes to redo its runs, in one ZIP file."""
