"""The public functions, and how their results print, plot and save."""
