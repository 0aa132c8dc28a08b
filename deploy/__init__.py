"""Ways to run ctm-stream beside real servers. Not part of the installed package."""
