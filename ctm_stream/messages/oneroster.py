"""What the command line must know of OneRoster, without loading the libraries that read it."""

from typing import Literal, TypeAlias

FILES = ("manifest.csv", "classes.csv", "users.csv", "enrollments.csv")
"""Those of a package that are read."""

LearnerId: TypeAlias = Literal[
    "sourcedId", "username", "email", "identifier", "userMasterIdentifier"
]
"""The columns of users.csv that can serve as a learner's id."""
