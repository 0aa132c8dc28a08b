"""Reads the classes and their students from a OneRoster 1.1 or 1.2 CSV package.

Both versions give a role with each enrolment, so the same four files serve for either. The manifest
says of each whether it is `bulk`, and lists all that there is, or `delta`, and lists changes.
"""

import io
import math
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

import polars as pl

from ctm_stream.formats.catalogue_file import Member
from ctm_stream.formats.tables.files import Upload, read_table
from ctm_stream.formats.tables.problems import FileError, Fix
from ctm_stream.formats.tables.table import Table, counted, listed, quoted
from ctm_stream.formats.times import DateStyle, read_times
from ctm_stream.messages.limits import MAX_TEXT
from ctm_stream.messages.oneroster import FILES, LearnerId

MAX_UNPACKED_BYTES = 128 * 2**20
"""The files that are read, together."""
MAX_ENROLMENTS = 500_000
_HEADINGS = {
    "manifest": ("propertyName", "value"),
    "classes": ("sourcedId", "title"),
    "users": ("sourcedId", "givenName", "familyName"),
    "enrollments": ("classSourcedId", "userSourcedId", "role"),
}
_ROLES = {"student", "teacher", "administrator", "proctor", "aide"}
_BROKEN_ZIP = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError)


class SchoolClass(NamedTuple):
    id: str
    title: str | None
    school: str | None
    deleted: bool


class User(NamedTuple):
    learner: str | None
    """None if the column that was chosen for learners' ids is empty."""
    name: str | None
    deleted: bool


@dataclass(frozen=True)
class OneRoster:
    classes: list[SchoolClass]
    lists_every_class: bool
    users: list[User]
    """Staff and parents too, since version 1.2 gives a user no role of their own."""
    members: list[Member]
    leavers: list[Member]
    """Students whose enrolment was deleted or has ended, and who have no other in that class."""
    whole: set[str]
    """The classes whose students are all in `members`."""
    notes: list[str]


def read_oneroster(
    package: Upload,
    now: float,
    *,
    learner_id: LearnerId = "sourcedId",
    dates: DateStyle | None = None,
    encoding: str = "utf-8",
) -> OneRoster:
    """`package` is the zip. `now` tells which enrolments have ended."""
    files = _unpack(package)
    modes, notes = _modes(files, encoding)
    tables = {name: _table(files[name], name, encoding) for name in modes}
    classes = _classes(tables["classes"]) if "classes" in tables else []
    users = _users(tables["users"], learner_id) if "users" in tables else {}
    lists_every_class = modes.get("classes") == "bulk"
    if "enrollments" not in tables:
        return OneRoster(classes, lists_every_class, [*users.values()], [], [], set(), notes)

    table, is_bulk = tables["enrollments"], modes["enrollments"] == "bulk"
    roles = _words(table, "role")
    students = table.filter(roles == "student")
    if odd := sorted({*roles} - _ROLES):
        notes.append(f"Left out the enrolments whose role is {listed(odd)}.")
    if is_bulk and not len(students):
        raise table.error("no row has the role 'student', so this would empty every class.")
    if len(students) > MAX_ENROLMENTS:
        raise table.error(f"the limit is {MAX_ENROLMENTS:,} enrolments. Send a school at a time.")
    # A deleted class keeps its members, so that they can still be read and erased as a class.
    deleted = {each.id for each in classes if each.deleted}
    students = students.filter(~_required(students, "classSourcedId").is_in(deleted))
    ended = _ended(students, now, dates, is_bulk)
    members, leavers = _places(students, users, learner_id, ended)
    named = {each.id for each in classes} | {each.cohort for each in (*members, *leavers)}
    whole = named - deleted if is_bulk else set()
    if lists_every_class and (unlisted := named - {each.id for each in classes}):
        notes.append(f"classes.csv lacks {listed(sorted(unlisted))}, so they have no title.")
    if any(ended):
        notes.append(f"Left out {counted(sum(ended), 'enrolment')} whose endDate has passed.")
    return OneRoster(classes, lists_every_class, [*users.values()], members, leavers, whole, notes)


def _unpack(package: Upload) -> dict[str, Upload]:
    """The files that are needed, by their name without `.csv`. They may be in a folder."""
    try:
        with zipfile.ZipFile(io.BytesIO(package.data)) as archive:
            parts: dict[str, zipfile.ZipInfo] = {}
            for part in archive.infolist():
                name = PurePosixPath(part.filename.replace("\\", "/")).name.lower()
                if name in FILES and parts.setdefault(name, part) is not part:
                    raise FileError(package.name, f"it holds {name} twice. Send a package alone.")
            if sum(part.file_size for part in parts.values()) > MAX_UNPACKED_BYTES:
                limit = f"{MAX_UNPACKED_BYTES >> 20} MiB"
                raise FileError(
                    package.name, f"it unpacks to over {limit}. Send a school at a time."
                )
            files = {
                name.removesuffix(".csv"): Upload(name, _read_part(archive, part))
                for name, part in parts.items()
            }
    except FileError:
        raise
    except _BROKEN_ZIP:
        raise FileError(
            package.name, "this is not a zip archive, or it is damaged or has a password."
        ) from None
    if not files.keys() - {"manifest"}:
        raise FileError(package.name, "it has no enrollments.csv, users.csv or classes.csv.")
    return files


def _read_part(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> bytes:
    """Unpacks no more than the size that the archive states, which only deflate can be held to."""
    if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise FileError(part.filename, "it must be zipped with the usual method, deflate.")
    with archive.open(part) as file:
        return file.read(part.file_size + 1)


def _table(file: Upload, name: str, encoding: str) -> Table:
    table = read_table(file, _HEADINGS[name], encoding=encoding, max_bytes=MAX_UNPACKED_BYTES)
    for heading in _HEADINGS[name]:
        _heading(table, heading)
    return table


def _heading(table: Table, name: str) -> str:
    if (found := table.find(name)) is None:
        raise table.error(
            f"there is no column headed {name!r} among {listed(table.cells.columns)}."
        )
    return found


def _required(table: Table, name: str) -> pl.Series:
    return table.ids(_heading(table, name))


def _optional(table: Table, name: str) -> pl.Series:
    heading = table.find(name)
    return (
        table.ids(heading, required=False)
        if heading
        else pl.Series([None] * len(table), dtype=pl.String)
    )


def _words(table: Table, name: str) -> pl.Series:
    """A column of the format's own words, in lower case."""
    return _required(table, name).str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")


def _is_deleted(table: Table) -> pl.Series:
    """Version 1.0 had `inactive`, which later ones read as `tobedeleted`."""
    status = _optional(table, "status").str.to_lowercase().fill_null("active")
    if (odd := ~status.is_in(["active", "tobedeleted", "inactive"])).any():
        table.refuse(odd, _heading(table, "status"), "is neither 'active' nor 'tobedeleted'.")
    return status != "active"


def _modes(files: Mapping[str, Upload], encoding: str) -> tuple[dict[str, str], list[str]]:
    """`bulk` or `delta` for each file that is to be read, and notes."""
    if "manifest" not in files:
        note = "There is no manifest.csv, so only rows marked tobedeleted took anybody out."
        return dict.fromkeys(files, "delta"), [note]
    table = _table(files["manifest"], "manifest", encoding)
    values = _optional(table, "value").str.to_lowercase()
    stated = dict(zip(_words(table, "propertyName"), values, strict=True))
    modes = {}
    for name in "classes", "users", "enrollments":
        mode = stated.get(f"file.{name}") or ("delta" if name in files else "absent")
        if mode not in ("bulk", "delta", "absent"):
            raise table.error(f"file.{name} is {quoted(mode)}, and must be bulk, delta or absent.")
        if mode != "absent" and name not in files:
            raise table.error(f"it lists {name}.csv, which is not in the package.")
        if mode != "absent":
            modes[name] = mode
    ignored = sorted(files.keys() - {"manifest", *modes})
    return modes, [f"{name}.csv was not read: the manifest calls it absent." for name in ignored]


def _classes(table: Table) -> list[SchoolClass]:
    ids, titles = _required(table, "sourcedId"), _optional(table, "title")
    rows = zip(ids, titles, _optional(table, "schoolSourcedId"), _is_deleted(table), strict=True)
    return [*{row[0]: SchoolClass(*row) for row in rows}.values()]


def _users(table: Table, learner_id: LearnerId) -> dict[str, User]:
    """By `sourcedId`. A preferred name wins over the legal one."""
    _heading(table, learner_id)
    halves = [
        _optional(table, f"preferred{half}").fill_null(_optional(table, half))
        for half in ("GivenName", "FamilyName")
    ]
    whole = pl.concat_str(*halves, separator=" ", ignore_nulls=True).str.head(MAX_TEXT)
    names = pl.select(whole.replace("", None)).to_series()
    ids = _required(table, "sourcedId")
    learners = ids if learner_id == "sourcedId" else _optional(table, learner_id)
    rows = zip(learners, names, _is_deleted(table), strict=True)
    return dict(zip(ids, map(User._make, rows), strict=True))


def _ended(students: Table, now: float, dates: DateStyle | None, is_bulk: bool) -> list[bool]:
    """Whether each enrolment is over. The end of a whole class leaves its last members in it."""
    heading = students.find("endDate")
    if heading is None or not students.cells[heading].count():
        return [False] * len(students)
    ends = pl.DataFrame(
        {
            "class": _required(students, "classSourcedId"),
            "end": read_times(students, heading, dates)[0].fill_null(math.inf),
        }
    )
    last = pl.col("end").max().over("class") if is_bulk else math.inf
    return ends.select((pl.col("end") <= now) & (pl.col("end") < last)).to_series().to_list()


def _places(
    students: Table, users: Mapping[str, User], learner_id: LearnerId, ended: list[bool]
) -> tuple[list[Member], list[Member]]:
    """Who is in each class, and who has left it."""
    ids = _required(students, "userSourcedId")
    if learner_id != "sourcedId":
        _check_ids(students, ids, users, learner_id)
    staying: dict[Member, None] = {}
    leaving: dict[Member, None] = {}
    rows = zip(
        _required(students, "classSourcedId"), ids, _is_deleted(students), ended, strict=True
    )
    for cohort, source_id, is_deleted, has_ended in rows:
        user = users.get(source_id) or User(source_id, None, deleted=False)
        member = Member(cohort, user.learner or source_id, user.name)
        (leaving if is_deleted or has_ended or user.deleted else staying)[member] = None
    return [*staying], [member._replace(name=None) for member in leaving if member not in staying]


def _check_ids(students: Table, ids: pl.Series, users: Mapping[str, User], column: str) -> None:
    """Each student needs a value of their own in the column that was chosen for learners' ids."""
    heading, fix = (
        _heading(students, "userSourcedId"),
        Fix("If another is the id", "learner_id", ask="COLUMN"),
    )
    students.refuse(
        ~ids.is_in([*users]), heading, f"is not in users.csv, which has their {column}."
    )
    learners = pl.Series([users[each].learner for each in ids], dtype=pl.String)
    students.refuse(learners.is_null(), heading, f"has no {column} in users.csv.", fix)
    owners = pl.DataFrame({"id": ids, "learner": learners})
    shared = owners.select(pl.col("id").n_unique().over("learner") > 1).to_series()
    students.refuse(shared, heading, f"shares their {column} with another student.", fix)
