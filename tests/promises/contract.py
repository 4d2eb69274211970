"""What the importable Tallyboard takes and gives, as JSON Schema.

Run as a script under a release's own Python, it prints that release's contract. So it imports
nothing from `tests`.
"""

import ast
import inspect
import json
from importlib import import_module
from importlib.util import find_spec

import click
from pydantic.json_schema import GenerateJsonSchema

import tallyboard

PROSE = ("title", "description", "examples", "$defs")
TEXT = {"type": ["string", "number"]}
CLICK_TYPES = {
    "text": TEXT,
    "path": TEXT,
    "file": TEXT,
    "directory": TEXT,
    "filename": TEXT,
    "integer": {"type": "integer"},
    "float": {"type": "number"},
}
PYTHON_TYPES = {"int": "integer", "float": "number", "str": "string", "None": "null"}


def contract():
    """For each thing, the schemas that it `takes` and `gives`, and any other facts about it."""
    parts = _routes(), _tools(), _settings(), _commands(), _python()
    return json.loads(json.dumps({what: each for part in parts for what, each in part}))


def as_text(things):
    lines = (f"{json.dumps(what)}: {json.dumps(each)}" for what, each in things.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _module(area, name):
    """Release 0.1.0 has the same modules without their areas."""
    return import_module(
        f"tallyboard.{area}.{name}" if find_spec("tallyboard.core") else f"tallyboard.{name}"
    )


class WithFactories(GenerateJsonSchema):
    def get_default_value(self, schema):
        if "default_factory" in schema and not schema.get("default_factory_takes_data"):
            return schema["default_factory"]()
        return super().get_default_value(schema)


def model_schema(model):
    schema = model.model_json_schema(schema_generator=WithFactories)
    return _bare(schema, schema.get("$defs", {}))


def _bare(schema, definitions=None):
    """Without its prose. With `definitions`, each reference is replaced by what it names."""
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema and definitions:
        rest = {key: value for key, value in schema.items() if key != "$ref"}
        return _bare(definitions[schema["$ref"].rpartition("/")[2]] | rest, definitions)
    bare = {key: value for key, value in schema.items() if key not in PROSE}
    for key in bare.keys() & {"items", "additionalProperties", "propertyNames"}:
        bare[key] = _bare(bare[key], definitions)
    if "anyOf" in bare:
        bare["anyOf"] = [_bare(each, definitions) for each in bare["anyOf"]]
    if "properties" in bare:
        bare["properties"] = {k: _bare(x, definitions) for k, x in bare["properties"].items()}
    return bare


def _routes():
    document = _module("api", "web.openapi").describe()
    declared = {(x.method, x.path): x for x in _module("board", "catalog").operations()}
    answers = [{"$ref": "#/components/schemas/Error"}]
    for path, methods in document["paths"].items():
        for method, described in methods.items():
            operation = declared[method.upper(), path.removesuffix("/stream")]
            [status] = [code for code in described["responses"] if code.startswith("2")]
            [answer] = described["responses"][status]["content"].values()
            answers.append(answer["schema"])
            facts = {
                "operation id": described["operationId"],
                "tags": described["tags"],
                "roles": [str(role) for role in type(operation.role) if role >= operation.role],
                "status": status,
                "takes": model_schema(operation.request),
                "gives": _bare(answer["schema"]),
            }
            yield f"route {method.upper()} {path}", facts
    yield from _records(answers, document["components"]["schemas"])


def _records(answers, schemas):
    """Those that an answer can hold. The document's other schemas are parts of requests."""
    found, waiting = {}, list(answers)
    while waiting:
        text = json.dumps(waiting.pop())
        for name in schemas.keys() - found.keys():
            if f'"#/components/schemas/{name}"' in text:
                found[name] = _bare(schemas[name])
                waiting.append(found[name])
    return [(f"record {name}", {"gives": found[name]}) for name in sorted(found)]


def _tools():
    for name, tool in sorted(_module("api", "mcp.protocol").TOOLS.items()):
        listed = {"listed": True} if tool.by_default else {}
        yield (
            f"tool {name}",
            {"effect": tool.effect, **listed, "takes": model_schema(tool.arguments)},
        )


def _settings():
    yield "settings", {"takes": model_schema(_module("core", "settings").Settings)}


def _commands(context=None):
    context = context or click.Context(_module("tools", "cli.main").tally, None, "tally")
    command = context.command
    yield f"command {context.command_path}", {"takes": command_schema(command)}
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from _commands(click.Context(command.get_command(context, name), context, name))


def command_schema(command):
    """An option is a field under each of its spellings, and an argument one under its position."""
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    fields, required = {}, []
    for each in command.params:
        spellings = [*each.opts, *each.secondary_opts]
        names = [f"argument {arguments.index(each) + 1}"] if each in arguments else spellings
        fields |= dict.fromkeys(names, _parameter(each))
        required += [max(names, key=len)] * each.required
    return {"type": "object", "properties": fields, "required": required}


def _parameter(parameter):
    info = parameter.to_info_dict()
    kind, default = info["type"], info["default"]
    if info.get("is_flag"):
        return {"type": "flag", "default": bool(default)}
    name = kind["name"].removesuffix(" range")
    schema = dict(CLICK_TYPES.get(name, {"type": name}))
    if "choices" in kind:
        schema = {"type": "string", "enum": list(kind["choices"])}
    for end, limit in ("min", "minimum"), ("max", "maximum"):
        if kind.get(end) is not None:
            schema[f"exclusive{limit.title()}" if kind[f"{end}_open"] else limit] = kind[end]
    # `only_once` collects repeats only in order to refuse them.
    repeats = info["multiple"] and getattr(parameter.callback, "__name__", "") != "only_once"
    if repeats or info["nargs"] == -1:
        schema = {"anyOf": [schema, {"type": "array", "items": schema}]}
    if default in (None, (), []) or callable(default):
        return schema
    return schema | {"default": json.loads(json.dumps(default, default=str))}


def _python():
    client = tallyboard.Client
    yield "python Client()", {"takes": signature(client)["takes"]}
    for name in dir(client):
        if not name.startswith("_") and callable(method := getattr(client, name)):
            yield f"python Client.{name}", signature(method)
    if find_spec("tallyboard.types"):
        yield (
            "python tallyboard.types",
            {"names": sorted(import_module("tallyboard.types").__all__)},
        )


def signature(function):
    """Nothing, if it takes only `*args` and `**fields`: its route then says what those are."""
    found = inspect.signature(function)
    given = [each for each in found.parameters.values() if each.name != "self"]
    named = [each for each in given if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    if given and not named:
        return {}
    fields, required = {}, []
    for position, each in enumerate(named, 1):
        schema = _annotation(each.annotation)
        if each.default is each.empty:
            required.append(each.name)
        elif isinstance(each.default, str | int | float):
            schema["default"] = each.default
        fields[each.name] = schema
        if each.kind is not each.KEYWORD_ONLY:
            fields[f"argument {position}"] = schema | {"keyword": each.name}
    takes = {"type": "object", "properties": fields, "required": required}
    return {"takes": takes, "gives": _annotation(found.return_annotation)}


def _annotation(annotation):
    """Read as text, since it may name what is imported only for type checkers."""
    if annotation is inspect.Signature.empty:
        return {}
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return _python_type(ast.parse(text.replace("~", ""), mode="eval").body)


def _python_type(node):
    if isinstance(node, ast.BinOp):
        return {"anyOf": [_python_type(node.left), _python_type(node.right)]}
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return _annotation(node.value)
    is_generic = isinstance(node, ast.Subscript)
    name = ast.unparse(node.value if is_generic else node).rpartition(".")[2]
    inner = getattr(node.slice, "elts", [node.slice]) if is_generic else []
    match name:
        case "Any":
            return {}
        case "Literal":
            return {"enum": [ast.literal_eval(each) for each in inner]}
        case "Union" | "Optional":
            return {
                "anyOf": [*map(_python_type, inner), *[{"type": "null"}] * (name == "Optional")]
            }
        case "Annotated":
            return _python_type(inner[0])
        case "list" | "Sequence" if inner:
            return {"type": "array", "items": _python_type(inner[0])}
    return {"type": PYTHON_TYPES.get(name, name)}


if __name__ == "__main__":
    print(as_text(contract()), end="")
