"""The Sphinx extensions of this site, one for each job."""
