"""Names kinds of file that are not read, by their first bytes, and says how to convert them."""

import re

from ctm_stream.formats.tables.problems import FileError

_UNPACK = "Unpack it first."
_EXPORT = "Export the results as CSV or Excel instead."
_KINDS = {
    rb"\$FL[23]": ("an SPSS file", "In SPSS, save it as CSV, with values in place of labels."),
    rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01\x00": ("a Stata file", "Export it as CSV."),
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": ("a SAS file", "Export it as CSV."),
    rb"RD[XAB][23]\n|X\n\x00\x00\x00": ("an R data file", "Save it with write.csv()."),
    rb"ARROW1|FEA1": ("an Arrow or Feather file", "Save it as Parquet or CSV."),
    rb"\x80[\x02-\x05]": ("a Python pickle", "Save the table as Parquet or CSV."),
    rb"%PDF-": ("a PDF", _EXPORT),
    rb"\{\\rtf|PK\x03\x04(?s:.{26,8192}?)word/(_rels/)?document\.xml": ("a document", _EXPORT),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|(?s:.{4})ftyphei[cx]": ("a picture", _EXPORT),
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": ("compressed, and not with gzip", _UNPACK),
    rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\x00 ]": ("an archive", _UNPACK),
    rb"(?i:(\xef\xbb\xbf)?\s*<(!doctype|html|table|\?xml))": (
        "a web page or XML, whatever its name",
        "Open it in a spreadsheet, and save it as CSV or .xlsx.",
    ),
}


def refuse_foreign(source: str, data: bytes) -> None:
    for start, (kind, advice) in _KINDS.items():
        if re.match(start, data):
            raise FileError(source, f"this is {kind}. {advice}")
