"""What programs call. The command line is a thin caller of the same."""
