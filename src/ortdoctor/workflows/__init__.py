"""The only place that joins the parts. The window, the command line and the library call these."""
