"""Small OneRoster packages, with the columns of version 1.1 or 1.2."""

import csv
import io
import zipfile

_START = "sourcedId,status,dateLastModified,"
_PERSON = "username,userIds,givenName,familyName,middleName,identifier,email,sms,phone,"
_USERS = {
    "1.1": f"{_START}enabledUser,orgSourcedIds,role,{_PERSON}agentSourcedIds,grades,password",
    "1.2": f"{_START}enabledUser,{_PERSON}agentSourcedIds,grades,password,userMasterIdentifier,"
    "preferredGivenName,preferredMiddleName,preferredFamilyName,primaryOrgSourcedId,pronouns",
}
_CLASSES = (
    f"{_START}title,grades,courseSourcedId,classCode,classType,location,schoolSourcedId,"
    "termSourcedIds,subjects,subjectCodes,periods"
)
_ENROLMENTS = f"{_START}classSourcedId,schoolSourcedId,userSourcedId,role,primary,beginDate,endDate"


def user(id, **fields):
    return {"sourcedId": id, "username": f"{id}.name", "givenName": "G", "familyName": id} | fields


def school_class(id, **fields):
    return {"sourcedId": id, "title": f"Class {id}", "schoolSourcedId": "school"} | fields


def enrolment(of_class, of_user, **fields):
    ids = {"classSourcedId": of_class, "userSourcedId": of_user, "sourcedId": of_class + of_user}
    return ids | {"role": "student"} | fields


def files(classes=None, users=None, enrollments=None, mode="bulk", version="1.2"):
    made = {"manifest.csv": f"propertyName,value\r\noneroster.version,{version}\r\n"}
    for name, header, rows in (
        ("classes", _CLASSES, classes),
        ("users", _USERS[version], users),
        ("enrollments", _ENROLMENTS, enrollments),
    ):
        made["manifest.csv"] += f"file.{name},{'absent' if rows is None else mode}\r\n"
        if rows is not None:
            writer = csv.DictWriter(text := io.StringIO(), header.split(","))
            writer.writeheader()
            writer.writerows(rows)
            made[f"{name}.csv"] = text.getvalue()
    return made


def zipped(contents):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in contents.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return packed.getvalue()
