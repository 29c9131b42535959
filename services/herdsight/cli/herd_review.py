"""herdsight herd: doubtful tracklets and corrections."""

from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from herdsight.cli.app import AsJson
from herdsight.cli.herd import commands, moment, number_of, print_rows, report
from herdsight.cli.reach import Herd, Server, State, reach
from herdsight.errors import HerdsightError

Tracklet = Annotated[int, Argument(min=1, max=2**63 - 1, help="A tracklet's id.")]
Limit = Annotated[int, Option(min=1, help="The most rows to show.")]


@commands.command()
def tracklets(
    animal: Annotated[str | None, Option(help="Only this animal's.")] = None,
    camera: Annotated[str, Option(metavar="NAME", help="Only this camera's.")] = "",
    in_order: Annotated[bool, Option("--in-order", help="List all as they came, not the most doubtful first.")] = False,
    limit: Limit = 20,
    crops: Annotated[Path | None, Option(metavar="DIR", help="Save each one's crops in a folder here.")] = None,
    state: State = None,
    server: Server = None,
    herd: Herd = "",
    as_json: AsJson = False,
) -> None:
    """List tracklets by the seconds that are likely misnamed, with their place in the source."""
    from herdsight.client import pages
    from herdsight.v1.herd_pb2 import GetTrackletRequest, ListTrackletsRequest

    with reach(state, server) as client:
        number = None if animal is None else number_of(client, herd, animal)
        request = ListTrackletsRequest(
            herd=herd, camera=camera, animal=number, by_doubt=not in_order, page_size=min(limit, 1000)
        )
        found = list(islice(pages(client.herd.ListTracklets, request, "tracklets"), limit))
        for each in found if crops else ():
            assert crops
            (crops / str(each.id)).mkdir(parents=True, exist_ok=True)
            for crop in client.herd.GetTracklet(GetTrackletRequest(herd=herd, tracklet=each.id)).crops:
                seconds = (crop.capture_time.ToMilliseconds() - each.start_time.ToMilliseconds()) / 1000
                (crops / str(each.id) / f"{seconds:06.2f}s.jpg").write_bytes(crop.jpeg)
    rows = (
        {
            "tracklet": each.id,
            "animal": each.identity.animal,
            "name": each.identity.name or "unknown",
            "confidence": round(each.identity.confidence, 2),
            "camera": each.camera,
            "start": moment(each, "start_time"),
            "seconds": round((each.end_time.ToMilliseconds() - each.start_time.ToMilliseconds()) / 1000, 1),
            "source": each.source,
            "source_seconds": round(each.source_seconds, 1),
        }
        for each in found
    )
    print_rows(rows, as_json)


@commands.command()
def correct(
    tracklet: Tracklet,
    animal: Annotated[str | None, Argument(help='The right animal, or "none". Leave it out to confirm.')] = None,
    state: State = None,
    server: Server = None,
    herd: Herd = "",
) -> None:
    """Confirm or reassign a tracklet. The machine never changes it again."""
    from herdsight.v1.herd_pb2 import CorrectTrackletRequest

    with reach(state, server) as client:
        number = None if animal is None else 0 if animal == "none" else number_of(client, herd, animal)
        report(client.herd.CorrectTracklet(CorrectTrackletRequest(herd=herd, tracklet=tracklet, animal=number)))


@commands.command()
def cut(
    tracklet: Tracklet,
    seconds: Annotated[float, Argument(min=0, max=3600, help="From its start, as in the names of its saved crops.")],
    state: State = None,
    server: Server = None,
    herd: Herd = "",
) -> None:
    """Cut a tracklet that holds two animals. The later part is unknown until you correct it."""
    from herdsight.messages import to_seconds, to_timestamp
    from herdsight.v1.herd_pb2 import CutTrackletRequest, GetTrackletRequest

    with reach(state, server) as client:
        start = client.herd.GetTracklet(GetTrackletRequest(herd=herd, tracklet=tracklet)).tracklet.start_time
        at = to_timestamp(to_seconds(start) + seconds - 0.005)
        report(client.herd.CutTracklet(CutTrackletRequest(herd=herd, tracklet=tracklet, cut_time=at)))


@commands.command()
def log(
    limit: Limit = 20, state: State = None, server: Server = None, herd: Herd = "", as_json: AsJson = False
) -> None:
    """List people's corrections, newest first."""
    from herdsight.client import pages
    from herdsight.v1.herd_pb2 import ListCorrectionsRequest

    with reach(state, server) as client:
        found = list(
            islice(pages(client.herd.ListCorrections, ListCorrectionsRequest(herd=herd), "corrections"), limit)
        )
    rows = (
        {
            "correction": each.id,
            "time": moment(each, "create_time"),
            "undone": each.undone,
            "description": each.description,
        }
        for each in found
    )
    print_rows(rows, as_json)


@commands.command()
def undo(
    correction: Annotated[
        int | None, Argument(min=1, max=2**63 - 1, help="By default, the last that still stands.")
    ] = None,
    state: State = None,
    server: Server = None,
    herd: Herd = "",
) -> None:
    """Take a correction back."""
    from herdsight.client import pages
    from herdsight.v1.herd_pb2 import ListCorrectionsRequest, UndoCorrectionRequest

    with reach(state, server) as client:
        made = pages(client.herd.ListCorrections, ListCorrectionsRequest(herd=herd), "corrections")
        if not (correction := correction or next((each.id for each in made if not each.undone), None)):
            raise HerdsightError("there is no correction to undo")
        response = client.herd.UndoCorrection(UndoCorrectionRequest(herd=herd, correction=correction))
    print(f"Undone: {response.correction.description}.")
