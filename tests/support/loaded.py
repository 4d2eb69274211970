"""Which modules a real process loads."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

# Not -X importtime, which misses what `import_module` loads.
REPORTING = """
import atexit, json, sys
def report(path=sys.argv.pop(1), before=set(sys.modules)):
    with open(path, "w") as file:
        json.dump([x for x, module in sys.modules.items() if module and x not in before], file)
atexit.register(report)
"""
COMMAND = "from tallyboard.__main__ import main; main()"


def loaded_by(code, *args, **options):
    with TemporaryDirectory() as folder:
        report = Path(folder, "modules.json")
        command = [sys.executable, "-c", REPORTING + code, report, *map(str, args)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options)
        return json.loads(report.read_bytes())


def third_party(modules):
    """Those of `modules` that are neither ours nor the standard library's."""
    own = ("tallyboard", "_")  # The second is for modules that the interpreter's build made.
    return [
        name
        for name in modules
        if name.partition(".")[0] not in sys.stdlib_module_names and not name.startswith(own)
    ]
