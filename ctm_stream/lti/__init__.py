"""LTI 1.3: launches from a learning management system (LMS), its rosters and its gradebook.

LTI calls the LMS a platform, and this service a tool. Nothing here stores a learner's id or name:
they go to the cohort's roster, from which an erasure removes them.
"""
