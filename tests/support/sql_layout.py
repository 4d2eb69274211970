"""Laying out one line of SQL for reading. Only the white space changes, and comments are added."""

import re

WIDTH = 100
INDENT = "    "
TOKEN = re.compile(
    r"""\s*(?:(?:'[^']*')+|"[^"]*"|IS\ (?:NOT\ )?DISTINCT\ FROM|DELETE\ FROM|(?:LEFT|CROSS)\ JOIN
    |ON\ CONFLICT|BETWEEN\ \S+\ AND\b|[:@]?[\w.]+|[^\w\s(),'":@]+|\S)""",
    re.VERBOSE,
)
CLAUSES = """
    SELECT,FROM,WHERE,GROUP,HAVING,ORDER,LIMIT,UNION,EXCEPT,INTERSECT,VALUES,SET,RETURNING,JOIN,
    LEFT JOIN,CROSS JOIN,ON CONFLICT
"""
# Where a line that is too long is cut: at the first of these kinds that it has.
CUTS = [
    {each.strip() for each in CLAUSES.split(",")},
    {","},
    {"WHEN", "ELSE", "END"},
    {"THEN"},
    {"OR"},
    {"AND"},
]


def lay_out(statement, comments=None):
    """`comments` maps a literal to the lines that go above the WHEN clause that holds it."""
    return "\n".join(_lines(_nested(iter(TOKEN.findall(statement))), "", comments or {}))


def _nested(tokens):
    """Each token with its leading space. What stands between two brackets becomes one list."""
    parts = []
    for token in tokens:
        if token.strip() == ")":
            break
        parts += [token, _nested(tokens), ")"] if token.strip() == "(" else [token]
    return parts


def _flat(parts):
    return "".join(each if isinstance(each, str) else _flat(each) for each in parts)


def _word(part):
    return part.strip() if isinstance(part, str) else None


def _lines(parts, indent, comments):
    text = _flat(parts).strip()
    marks = [mark for mark in comments if mark in text]
    if marks and _word(parts[0]) == "WHEN":
        return [indent + line for line in comments[marks[0]]] + _lines(parts, indent, {})
    if not marks and len(indent + text) <= WIDTH:
        return [indent + text]
    for words in CUTS:
        if len(pieces := _cut(parts, words)) > 1:
            is_level = words is CUTS[0] or _word(parts[0]) not in CUTS[0] | {"CASE", "WHEN"}
            inner = indent if is_level else indent + INDENT
            first, *rest = _packed(pieces, inner) if "," in words and not marks else pieces
            later = [line for each in rest for line in _lines(each, inner, comments)]
            return _lines(first, indent, comments) + later
    groups = [index for index, each in enumerate(parts) if isinstance(each, list) and each]
    if not groups:
        return [indent + text]
    longest = max(groups, key=lambda index: len(_flat(parts[index])))
    return [
        *_lines(parts[:longest], indent, comments),
        *_lines(parts[longest], indent + INDENT, comments),
        *_lines(parts[longest + 1 :], indent, comments),
    ]


def _cut(parts, words):
    """Cut after a comma, or before a keyword."""
    pieces = [[]]
    for part in parts:
        if _word(part) in words - {","}:
            pieces.append([])
        pieces[-1].append(part)
        if _word(part) in words & {","}:
            pieces.append([])
    return [each for each in pieces if each]


def _packed(pieces, indent):
    """Short items of a list share a line."""
    lines = [pieces[0]]
    for each in pieces[1:]:
        if len(indent + _flat(lines[-1] + each)) <= WIDTH:
            lines[-1] = lines[-1] + each
        else:
            lines.append(each)
    return lines
