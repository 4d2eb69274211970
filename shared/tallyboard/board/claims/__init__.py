"""Claims: advisory holds on files, modules and areas."""
