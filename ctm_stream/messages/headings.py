"""The usual words in users' files: each field's headings, likeliest first, and words for scores."""

from functools import lru_cache


@lru_cache(maxsize=2**16)
def heading_key(heading: str) -> str:
    """A heading without its case, spaces and punctuation: `User ID` and `user_id` are one."""
    return "".join(filter(str.isalnum, heading.casefold()))


LEARNER = (
    *("learner", "learner_id", "user_id", "student_id", "anon_student_id", "person_id", "uid"),
    *("pupil_id", "participant_id", "examinee_id", "candidate_id", "student_number", "username"),
    *("student", "user", "person", "pupil", "participant", "examinee", "candidate", "respondent"),
    *("email", "email_address"),
)
NAME = ("name", "full_name", "learner_name", "student_name")
ITEM = (
    *("item", "item_id", "question_id", "problem_id", "exercise_id", "task_id", "qid"),
    *("question", "problem", "exercise", "task", "item_name"),
)
SKILLS = (
    *("skills", "skill", "skill_name", "skill_id", "kc", "kcs", "kc_id", "knowledge_component"),
    *("concept", "concept_id", "topic"),
)
COHORT = ("cohort", "cohort_id", "class", "class_id", "student_class_id", "classroom")
CORRECT = ("correct", "is_correct", "answered_correctly", "correctness", "success")

FIELDS = {
    "learner": LEARNER,
    "item": ITEM,
    "score": (
        *("score", *CORRECT, "resp", "outcome", "result", "mark", "marks", "points", "grade"),
        "response",
    ),
    "max_score": ("max_score", "max_points", "max_marks", "out_of", "points_possible"),
    "skills": SKILLS,
    "time": (
        *("time", "timestamp", "datetime", "answered_at", "submitted_at", "completed_at"),
        *("created_at", "ts", "end_time", "start_time", "date"),
    ),
    "order": (),
    "id": ("id", "response_id", "answer_id"),
    "cohort": COHORT,
    "sitting": ("sitting", "sitting_id"),
    "attempt": ("attempt", "attempt_number", "attempt_no"),
}
"""The fields of a response that a column may hold."""

ABOUT_LEARNERS = (
    *LEARNER,
    *NAME,
    *("id", "id_number", "first_name", "last_name", "surname", "age", "gender", "sex", "group"),
    *("school", "teacher", "notes", "comments"),
)
"""Columns of a matrix that are not items, even when they hold numbers."""

VERDICTS = {
    **dict.fromkeys(("correct", "right", "✓", "✔"), 1.0),
    **dict.fromkeys(("incorrect", "wrong", "✗", "✘"), 0.0),
}
"""Words that can only be marks."""
BOOLEANS = {  # As Excel saves them in English, German, French, Spanish, Portuguese and Dutch.
    **dict.fromkeys(("true", "wahr", "vrai", "verdadero", "verdadeiro", "waar"), 1.0),
    **dict.fromkeys(("false", "falsch", "faux", "falso", "onwaar"), 0.0),
}
YES_NO = {**dict.fromkeys(("yes", "y", "t"), 1.0), **dict.fromkeys(("no", "n", "f"), 0.0)}
SCORE_WORDS = VERDICTS | BOOLEANS | YES_NO
"""Every word for right or wrong, in lower case."""
