"""herdsight herd: animals, their names and the herd's embedder."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from herdsight.cli.app import AsJson, group, print_scores
from herdsight.cli.reach import Herd, Server, State, reach
from herdsight.errors import HerdsightError, Reason

if TYPE_CHECKING:
    from herdsight.client import Client

commands = group("herd", "List, name and correct a herd's animals.")

Animal = Annotated[str, Argument(help="An animal's number, or tag:TAG, or its name.")]


def print_rows(rows: Iterable[Mapping[str, Any]], as_json: bool) -> None:
    import json

    from rich.console import Console
    from rich.table import Table

    rows = list(rows)
    if as_json:
        print(json.dumps(rows, ensure_ascii=False))
    elif rows:
        table = Table(*rows[0], box=None, pad_edge=False)
        for row in rows:
            table.add_row(*map(str, row.values()))
        Console(markup=False, emoji=False, highlight=False, width=1000).print(table)


def moment(message: Any, field: str) -> str:
    return getattr(message, field).ToDatetime().isoformat(timespec="seconds") + "Z" if message.HasField(field) else ""


def report(response: Any) -> None:
    print(f"{response.correction.description} (correction {response.correction.id}).")


def number_of(client: Client, herd: str, animal: str) -> int:
    """A plain number that is one animal's number and another's tag is refused, not guessed at."""
    import unicodedata

    from herdsight.client import pages
    from herdsight.v1.herd_pb2 import ListAnimalsRequest

    text = unicodedata.normalize("NFC", animal).strip()
    herd_now = pages(client.herd.ListAnimals, ListAnimalsRequest(herd=herd, show_left=True), "animals")
    found = [
        each
        for each in herd_now
        if text in (str(each.number), f"number:{each.number}", each.name)
        or (each.tag and text in (each.tag, f"tag:{each.tag}"))
    ]
    numbers = [each.number for each in found if not each.HasField("leave_time")] or [each.number for each in found]
    if not numbers:
        raise HerdsightError(f"the herd has no animal {animal!r}", Reason.NOT_FOUND)
    if len(numbers) > 1:
        raise HerdsightError(f"{animal!r} could be {' or '.join(f'number:{number}' for number in numbers)}: say which")
    return int(numbers[0])


@commands.command("list")
def list_animals(
    state: State = None,
    server: Server = None,
    herd: Herd = "",
    left: Annotated[bool, Option("--left", help="Also those that have left.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the animals."""
    from herdsight.client import pages
    from herdsight.v1.herd_pb2 import ListAnimalsRequest

    with reach(state, server) as client:
        animals = list(pages(client.herd.ListAnimals, ListAnimalsRequest(herd=herd, show_left=left), "animals"))
    times = {"joined": "join_time", "last_seen": "last_seen_time"} | ({"left": "leave_time"} if left else {})
    print_rows(
        (
            {"number": each.number, "name": each.name, "tag": each.tag}
            | {key: moment(each, field) for key, field in times.items()}
            for each in animals
        ),
        as_json,
    )


@commands.command()
def rename(
    animal: Animal,
    name: Annotated[str | None, Argument(help="Its new name; an empty one takes the name away.")] = None,
    tag: Annotated[str | None, Option(help="Its ear tag; an empty one takes the tag away.")] = None,
    state: State = None,
    server: Server = None,
    herd: Herd = "",
) -> None:
    """Give an animal a name or an ear tag."""
    from herdsight.v1.herd_pb2 import UpdateAnimalRequest

    with reach(state, server) as client:
        request = UpdateAnimalRequest(herd=herd, animal=number_of(client, herd, animal), name=name, tag=tag)
        report(client.herd.UpdateAnimal(request))


@commands.command()
def enrol(
    photos: Annotated[
        list[Path] | None,
        Argument(help="Close pictures of one animal. With no --tag or --name, a folder with a folder for each tag."),
    ] = None,
    tag: Annotated[str, Option(help="Its ear tag.")] = "",
    name: Annotated[str, Option(help="Its name.")] = "",
    tracklet: Annotated[int, Option(min=0, max=2**63 - 1, help="A tracklet that shows it.")] = 0,
    state: State = None,
    server: Server = None,
    herd: Herd = "",
) -> None:
    """Add animals from photos, or from a tracklet."""
    from herdsight.v1.common_pb2 import Image
    from herdsight.v1.herd_pb2 import EnrolAnimalRequest
    from herdsight.video.images import encode_jpeg, list_images, read_image, shrunk

    def pictures(paths: Iterable[Path]) -> list[Image]:
        files = [file for path in paths for file in (list_images(path) if path.is_dir() else [path])]
        return [Image(encoded=encode_jpeg(shrunk(read_image(file)), 98)) for file in files]

    if tag or name or tracklet:
        requests = [EnrolAnimalRequest(herd=herd, tag=tag, name=name, tracklet=tracklet, photos=pictures(photos or ()))]
    else:
        folders = [each for path in photos or () if path.is_dir() for each in sorted(path.iterdir()) if each.is_dir()]
        every = (
            EnrolAnimalRequest(herd=herd, tag=each.name, photos=pictures([each]))
            for each in folders
            if each.name[0] != "."
        )
        requests = [request for request in every if request.photos]
    if not requests:
        raise HerdsightError(
            "give --tag with photos or --tracklet, or a folder that holds a folder of photos for each tag"
        )
    with reach(state, server, creating=True) as client:
        for request in requests:
            report(client.herd.EnrolAnimal(request))


@commands.command()
def merge(animal: Animal, into: Animal, state: State = None, server: Server = None, herd: Herd = "") -> None:
    """Make two animals one. The second stays."""
    from herdsight.v1.herd_pb2 import MergeAnimalsRequest

    with reach(state, server) as client:
        leaving, staying = (number_of(client, herd, each) for each in (animal, into))
        report(client.herd.MergeAnimals(MergeAnimalsRequest(herd=herd, animal=leaving, into=staying)))


@commands.command()
def transfer(animal: Animal, to_herd: str, state: State = None, server: Server = None, herd: Herd = "") -> None:
    """Move an animal, with its name, tag and looks, to another herd."""
    from herdsight.v1.herd_pb2 import TransferAnimalRequest

    with reach(state, server) as client:
        request = TransferAnimalRequest(herd=herd, animal=number_of(client, herd, animal), to_herd=to_herd)
        report(client.herd.TransferAnimal(request))


@commands.command()
def retire(animal: Animal, state: State = None, server: Server = None, herd: Herd = "") -> None:
    """End an animal's time in the herd, and free its tag."""
    from herdsight.v1.herd_pb2 import RetireAnimalRequest

    with reach(state, server) as client:
        report(client.herd.RetireAnimal(RetireAnimalRequest(herd=herd, animal=number_of(client, herd, animal))))


@commands.command()
def size(
    size: Annotated[int, Argument(min=0, max=1_000_000, help="0 for no ceiling.")],
    state: State = None,
    server: Server = None,
    herd: Herd = "",
) -> None:
    """Set the most animals that the herd can have."""
    from herdsight.v1.herd_pb2 import UpdateHerdRequest

    with reach(state, server) as client:
        client.herd.UpdateHerd(UpdateHerdRequest(herd=herd, size=size))


@commands.command()
def model(
    use: Annotated[str | None, Option(metavar="ID", help='Go back to an earlier embedder, or to "default".')] = None,
    pin: Annotated[
        bool | None, Option("--pin/--unpin", help="Whether self-training leaves it alone. --use pins.")
    ] = None,
    state: State = None,
    server: Server = None,
    herd: Herd = "",
    as_json: AsJson = False,
) -> None:
    """Show, roll back or pin the herd's embedder."""
    from herdsight.v1.herd_pb2 import GetHerdRequest, UpdateHerdRequest

    pin = True if use and pin is None else pin
    with reach(state, server) as client:
        now = client.herd.GetHerd(GetHerdRequest(herd=herd)).herd
        if pin is not None:
            now = client.herd.UpdateHerd(UpdateHerdRequest(herd=herd, embedder=use, embedder_pinned=pin)).herd
    print_scores(
        {"embedder": now.embedder, "pinned": now.embedder_pinned, "earlier": list(now.earlier_embedders)}, as_json
    )
