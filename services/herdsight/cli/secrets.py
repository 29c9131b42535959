"""herdsight secrets"""

from functools import partial
from typing import Annotated

from typer import Option

from herdsight.cli.app import app


@app.command(hidden=True)
def secrets(
    random: Annotated[list[str] | None, Option(metavar="SECRET=KEY,...", help="Keys that need random values.")] = None,
    certificate: Annotated[list[str] | None, Option(metavar="SECRET=HOST,...", help="A CA and certificate.")] = None,
) -> None:
    """Add what is missing to Kubernetes Secrets. The chart runs this before each install and upgrade."""
    from herdsight.cluster.api import find_cluster
    from herdsight.cluster.secrets import maintain, with_random
    from herdsight.serving.authority import certify

    cluster = find_cluster()
    for complete, requests in ((with_random, random), (certify, certificate)):
        for request in requests or ():
            name, _, listed = request.partition("=")
            changed = maintain(cluster, name, partial(complete, [each for each in listed.split(",") if each]))
            print(f"{name}: {'written' if changed else 'unchanged'}")
