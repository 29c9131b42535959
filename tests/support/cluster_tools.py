"""The servers that scripts/install-tools puts in .tools/."""

from tests.support.needs import TOOLS, missing

FOLDERS = "servers/bin", "debian/usr/bin"


def server_program(name, folders=FOLDERS):
    paths = (TOOLS / folder / name for folder in folders)
    return str(next((path for path in paths if path.exists()), None) or missing(f"{name}: run `make tools`"))
