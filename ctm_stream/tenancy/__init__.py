"""One tenant's view of the installation: its log, its store and its control entries.

Each has the interface of the whole, takes and gives plain ids, and reaches nothing of another
tenant's. So the code above is written as if there were one school, and cannot forget to check.
"""
