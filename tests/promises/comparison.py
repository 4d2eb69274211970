"""Finding where today's contract breaks a release's.

Whatever one side may send, the other must take. For what a thing `takes`, the sender is the
release and the receiver is today's code. For what it `gives`, it is the other way round.
"""

from math import inf

LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
INNER = ("items", "additionalProperties", "propertyNames")
UNDERSTOOD = {*LOWER, *UPPER, *INNER, "type", "enum", "default", "properties", "required"}
JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def breaks(then, now):
    found = []
    for what, facts in then.items():
        if what not in now:
            found.append(f"{what}: it is gone")
            continue
        for name, old in facts.items():
            new = now[what].get(name)
            if new is None:
                found.append(f"{what}: `{name}` is gone")
            elif name in ("takes", "gives"):
                found += _compare(old, new, name == "takes", f"{what} {name}")
            elif isinstance(old, list):
                found += [f"{what}: `{name}` lost {each}" for each in old if each not in new]
            elif old != new:
                found.append(f"{what}: `{name}` was {old} and is {new}")
    return found


def _compare(old, new, is_request, where):
    found = []
    was, is_now = (each.get("default") if isinstance(each, dict) else None for each in (old, new))
    if is_request and was != is_now:
        found.append(f"{where}: the default was {was!r} and is {is_now!r}")
    sent, taken = (old, new) if is_request else (new, old)
    for one in _alternatives(sent):
        tries = [
            list(_misfits(one, other, is_request, where))
            for other in _alternatives(taken)
            if _is_of_kind(one, other)
        ]
        change = "no longer takes" if is_request else "may now be"
        found += min(tries, key=len, default=[f"{where}: it {change} {_kind(one)}"])
    return found


def _alternatives(schema):
    """The same values, as schemas that each have at most one type and one listed value."""
    if isinstance(schema, bool):
        return [{}] * schema
    rest = {key: value for key, value in schema.items() if key not in ("anyOf", "const")}
    if "anyOf" in schema:
        return [one for each in schema["anyOf"] for one in _alternatives(rest | each)]
    if values := [schema["const"]] if "const" in schema else schema.get("enum"):
        return [rest | {"type": JSON_TYPES[type(each)], "enum": [each]} for each in values]
    if isinstance(schema.get("type"), list):
        return [rest | {"type": each} for each in schema["type"]]
    return [rest]


def _kind(schema):
    if "enum" in schema:
        return repr(schema["enum"][0])
    return schema.get("type") or schema.get("$ref", "anything").rpartition("/")[2]


def _is_of_kind(sent, taken):
    if "enum" in taken or "$ref" in taken:
        return _kind(sent) == _kind(taken)
    types = sent.get("type"), taken.get("type")
    return types[1] in (None, types[0]) or types == ("integer", "number")


def _misfits(sent, taken, is_request, where):
    old, new = (sent, taken) if is_request else (taken, sent)
    if "enum" in sent:
        sent = _limits_of(sent["enum"][0]) | sent
    narrower = [key for key in LOWER if sent.get(key, _least(key)) < taken.get(key, -inf)]
    narrower += [key for key in UPPER if sent.get(key, inf) > taken.get(key, inf)]
    # Two patterns cannot be ordered, so the receiver's must be the sender's own.
    narrower += [key for key in sorted(taken.keys() - UNDERSTOOD) if sent.get(key) != taken[key]]
    for key in narrower:
        yield f"{where}: `{key}` was {old.get(key)} and is {new.get(key)}"
    for key in INNER:
        if key in taken:
            yield from _compare(old.get(key, True), new.get(key, True), is_request, f"{where}[]")
    for name, field in old.get("properties", {}).items():
        if name in new.get("properties", {}):
            yield from _compare(field, new["properties"][name], is_request, f"{where}.{name}")
        else:
            yield f"{where}.{name}: it is gone"
    for name in taken.get("required", []):
        is_reported = name in old.get("properties", {}) and name not in new.get("properties", {})
        if name not in sent.get("required", []) and not is_reported:
            yield f"{where}.{name}: it {'is now required' if is_request else 'may now be missing'}"


def _least(limit):
    return -inf if limit.lower().endswith("minimum") else 0


def _limits_of(value):
    if isinstance(value, str):
        return {"minLength": len(value), "maxLength": len(value)}
    return {} if value is None else {"minimum": value, "maximum": value}
