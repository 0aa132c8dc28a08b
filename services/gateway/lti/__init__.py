"""LTI 1.3: the pages that an LMS opens, routes to manage it, and the job that sends grades."""
