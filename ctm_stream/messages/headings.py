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
FIRST_NAME = ("first_name", "given_name", "forename", "vorname", "prénom", "nombre", "voornaam")
LAST_NAME = (
    *("last_name", "surname", "family_name", "nachname", "nom", "nom_de_famille", "apellido"),
    *("apellidos", "achternaam"),
)
OTHER_IDS = ("id_number", "sis_user_id", "e_mail_adresse", "adresse_de_courriel", "correo")
"""These name a learner where no usual heading does."""
ITEM = (
    *("item", "item_id", "question_id", "problem_id", "exercise_id", "task_id", "qid"),
    *("question", "problem", "exercise", "task", "item_name"),
)
SKILLS = (
    *("skills", "skill", "skill_name", "skill_id", "kc", "kcs", "kc_id", "knowledge_component"),
    *("concept", "concept_id", "topic"),
)
COHORT = ("cohort", "cohort_id", "class", "class_id", "student_class_id", "classroom")
TESTS = ("test", "test_id", "test_name", "exam", "exam_id", "assessment", "assessment_id")
"""These may name quizzes with questions of their own, or sittings of one."""
CORRECT = ("correct", "is_correct", "answered_correctly", "correctness", "success")
ANSWER = ("answer", "response", "resp", "user_answer", "student_answer", "given_answer")
"""What a learner answered. It may be their own writing, so it is kept only to be marked."""

FIELDS = {
    "learner": LEARNER,
    "item": ITEM,
    "score": (
        *("score", *CORRECT, "resp", "outcome", "result", "mark", "marks", "points", "grade"),
        "response",
    ),
    "max_score": (
        *("max_score", "max_points", "max_marks", "max_mark", "out_of", "points_possible"),
        *("possible_points", "full_marks", "max_grade", "marks_available", "possible", "max"),
    ),
    "skills": SKILLS,
    "time": (
        *("time", "timestamp", "datetime", "answered_at", "submitted_at", "completed_at"),
        *("created_at", "ts", "end_time", "start_time", "date_answered", "date"),
    ),
    "order": ("order_id",),
    "id": ("id", "response_id", "answer_id"),
    "cohort": COHORT,
    "sitting": ("sitting", "sitting_id"),
    "attempt": ("attempt", "attempt_number", "attempt_no"),
    "choice": ("choice", "option", "chosen_option", "selected_option"),
    "hints": ("hints", "hint_count", "hints_used", "num_hints", "n_hints"),
    "seconds": (
        *("seconds", "seconds_taken", "duration_seconds", "duration_sec", "time_taken_seconds"),
        *("response_time_seconds", "elapsed_seconds", "rt"),
    ),
    "family": ("family", "item_family", "question_family"),
    "key": ("key", "answer_key", "correct_answer", "right_answer", "correct_option"),
    "quiz": ("quiz", "quiz_name", "quiz_id"),
    "version": (),
}
"""The fields of a response that a column may hold."""

ABOUT_LEARNERS = (
    *LEARNER,
    *NAME,
    *FIRST_NAME,
    *LAST_NAME,
    *OTHER_IDS,
    *("id", "age", "gender", "sex", "group"),
    *("school", "teacher", "notes", "comment", "comments", "remarks"),
)
"""Columns of a matrix that are not items, even when they hold numbers."""

FACTS = (
    *("female", "male", "boy", "girl", "man", "woman", "gender", "sex", "age", "born", "birth"),
    *("race", "ethnic", "ethnicity", "asian", "hispanic", "latino", "minority", "indigenous"),
    *("immigrant", "migrant", "native", "foreign", "eal", "ell", "esl", "lep", "bilingual"),
    *("sen", "send", "sped", "iep", "ehcp", "special", "disability", "disabled", "gifted"),
    *("dyslexia", "dyslexic", "adhd", "accommodation", "accommodations", "extratime"),
    *("fsm", "frl", "frpl", "lunch", "meals", "pp", "premium", "ses", "lowincome", "poverty"),
    *("disadvantaged", "lac", "homeless", "atrisk", "firstgen", "urban", "rural", "major"),
    *("treatment", "treated", "treat", "control", "intervention", "condition", "group"),
    *("absent", "present", "attended", "attendance", "consent", "enrolled", "withdrawn"),
    *("repeater", "retake", "resit", "pass", "passed", "failed", "completed", "late"),
    *("geschlecht", "weiblich", "männlich", "sexe", "fille", "garçon", "sexo", "género", "mujer"),
    *("hombre", "geslacht"),
)
"""Words for what registers and studies record of learners, often as 0 or 1.

An item could be named so too, so a column with one of them in its heading is in doubt.
"""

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
