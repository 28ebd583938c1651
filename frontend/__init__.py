"""Templates, ES modules and CSS."""
