"""herdsight herd: what farms have in tables, which is tag reads and herd lists."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from herdsight.cli.herd import commands
from herdsight.cli.reach import Config, Herd, Server, State, reach
from herdsight.errors import HerdsightError, in_place

TAG = "ear tag", "eartag", "eid", "rfid"
LIST_COLUMNS = {"animal": (), "tag": TAG, "name": ("animal name",)}
READ_COLUMNS = {
    "tag": TAG,
    "time": ("timestamp", "date time", "datetime", "read time"),
    "camera": (),
    "x": (),
    "y": (),
}


@commands.command()
def reads(
    file: Annotated[Path, Argument(help="A CSV file with the columns tag, time, camera, x and y.")],
    config: Config = None,
    state: State = None,
    server: Server = None,
    herd: Herd = "",
) -> None:
    """Take a tag reader's log as evidence of who was where. Times with no zone are on the camera's clock."""
    from herdsight.messages import to_timestamp
    from herdsight.settings import DEFAULT_HERD, load_settings
    from herdsight.sheets import number, read_sheet
    from herdsight.v1.herd_pb2 import AddReadsRequest, Read
    from herdsight.video.dates import parse_time

    settings, found = load_settings(config), []
    for line, row in read_sheet(file, READ_COLUMNS, READ_COLUMNS):
        with in_place(f"{file}, line {line}"):
            if not all(row.values()):
                raise HerdsightError("a read needs a tag, a time, a camera, x and y")
            zone = settings.camera(row["camera"]).time_zone or settings.herd(herd or DEFAULT_HERD).time_zone
            x, y = (number(row[side]) for side in "xy")
            found.append(
                Read(
                    tag=row["tag"],
                    camera=row["camera"],
                    read_time=to_timestamp(parse_time(row["time"], zone)),
                    x=x,
                    y=y,
                )
            )
    with reach(state, server, config, creating=True) as client:
        parts = (AddReadsRequest(herd=herd, reads=found[start : start + 1000]) for start in range(0, len(found), 1000))
        matched = sum(client.herd.AddReads(request).matched_count for request in parts)
    print(f"{len(found)} reads, of which {matched} met one animal. Those of footage still to come wait for it.")


@commands.command()
def names(
    file: Annotated[Path, Argument(help="A CSV file with the columns tag and name, such as an edited animals.csv.")],
    state: State = None,
    server: Server = None,
    herd: Herd = "",
) -> None:
    """Name animals from a herd list. With an `animal` column of Herdsight's numbers, it gives them their tags too."""
    from herdsight.batch.herd_list import changes
    from herdsight.client import pages
    from herdsight.sheets import read_sheet
    from herdsight.v1.herd_pb2 import ListAnimalsRequest

    rows = list(read_sheet(file, LIST_COLUMNS, ["tag", "name"]))
    with reach(state, server) as client:
        animals = list(pages(client.herd.ListAnimals, ListAnimalsRequest(herd=herd), "animals"))
        requests, strangers = changes(file, rows, animals)
        for request in requests:
            request.herd = herd
            client.herd.UpdateAnimal(request)
    print(f"Changed {len(requests)} of {len(animals)} animals.")
    if strangers:
        print(f"No animal wears these tags yet; enrol them, or add tag reads: {', '.join(strangers)}")
