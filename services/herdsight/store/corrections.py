"""What people can change in a herd. Each returns what it did, in words, and the animal or tracklet it did it to."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select

from herdsight.errors import HerdsightError, Reason
from herdsight.identity.assignment import identify
from herdsight.identity.evidence import Gallery
from herdsight.store import animals, evidence, herds, schema
from herdsight.store.crops import EmbedderChangedError, to_vectors
from herdsight.store.journal import Journal
from herdsight.store.schema import crops, tags, tracklets
from herdsight.store.tracklets import find

type Done = tuple[str, int]
type Photos = Sequence[Mapping[str, Any]]  # rows of crops

RECOGNISED = 0.9  # the confidence at which enrolled photos are taken for an animal that has no name or tag yet
TOGETHER_SECONDS = 10.0  # two boxes on one animal can overlap for this long; two animals seen for longer are two


def rename(journal: Journal, number: int, name: str | None, tag: str | None) -> Done:
    db, herd = journal.db, journal.herd
    animal, said = present(db, herd, number), []
    vouch(journal, herd, number, **({} if name is None else {"name": name}))
    if name is not None:
        said.append(f"name {name!r}" if name else "no name")
    if tag is not None:
        said.append(f"tag {tag!r}" if tag else "no tag")
        if tag != (animal.tag or ""):
            end_tag(journal, number, time.time())
            give_tag(journal, herd, number, tag)
    if not said:
        raise HerdsightError("give a name or a tag")
    anchor(journal, number)
    return f"Gave animal {number} {' and '.join(said)}", number


def enrol(journal: Journal, tag: str, name: str, photos: Photos, tracklet: int) -> Done:
    db, herd = journal.db, journal.herd
    if not (tag or name) or not (photos or tracklet):
        raise HerdsightError("enrolling needs a tag or a name, and photos or a tracklet")
    row = find(db, select(tracklets), herd, tracklet) if tracklet else None
    check_embedder(db, herd, photos)
    number = db.scalar(select(tags.c.animal).filter_by(herd=herd, tag=tag, end_time=None))
    if number is None:
        likely = row.animal if row else recognise(db, herd, photos)
        known = animals.get(db, herd, likely) if likely else None
        nameless = known and not known.tag and known.name in ("", name) and known.leave_time is None
        number = likely if nameless and likely else journal.new_animal(herd)
        give_tag(journal, herd, number, tag)
    vouch(journal, herd, number, **({"name": name} if name else {}))
    add_photos(journal, number, photos)
    if row:
        journal.place([row], (number, 1.0, True))
    return f"Enrolled {tag or name!r} as animal {number}", number


def merge(journal: Journal, number: int, into: int) -> Done:
    db, herd = journal.db, journal.herd
    old, kept = present(db, herd, number), present(db, herd, into)
    if number == into:
        raise HerdsightError("an animal cannot be merged into itself")
    if old.tag and kept.tag:
        raise HerdsightError(
            f"animals {number} and {into} both have tags: take the wrong one away first", Reason.CONFLICT
        )
    rows = db.execute(select(tracklets).filter_by(herd=herd, guess=number).order_by(tracklets.c.id)).all()
    if (seconds := seconds_together(db, herd, number, into)) > TOGETHER_SECONDS:
        message = (
            f"animals {number} and {into} were in view together for {seconds:.0f} s: correct those tracklets first"
        )
        raise HerdsightError(message, Reason.CONFLICT)
    anchor(journal, into)
    leave(journal, old, merged_into=into)
    vouch(journal, herd, into, name=kept.name or old.name)
    give_tag(journal, herd, into, old.tag or "")
    for key in db.scalars(select(crops.c.id).filter_by(herd=herd, animal=number)).all():
        journal.set(crops, {"id": key}, animal=into)
    for key in db.scalars(select(tracklets.c.id).filter_by(herd=herd, hint=number)).all():
        journal.set(tracklets, {"id": key}, hint=into)
    journal.place([row for row in rows if not row.animal], (None, 0.0, False))
    journal.place([row for row in rows if row.animal], (into, 1.0, True))
    return f"Merged animal {number} into animal {into}", into


def transfer(journal: Journal, number: int, to_herd: str, photos: Photos) -> Done:
    db, herd = journal.db, journal.herd
    animal = present(db, herd, number)
    if to_herd == herd:
        raise HerdsightError(f"animal {number} is in herd {herd!r} already")
    check_embedder(db, to_herd, photos)
    leave(journal, animal)
    new = journal.new_animal(to_herd)
    vouch(journal, to_herd, new, name=animal.name)
    give_tag(journal, to_herd, new, animal.tag or "")
    add_photos(journal, new, photos)
    return f"Transferred animal {number} to herd {to_herd!r}, as animal {new}", new


def retire(journal: Journal, number: int) -> Done:
    leave(journal, present(journal.db, journal.herd, number))
    return f"Retired animal {number}", number


def correct_tracklet(journal: Journal, tracklet: int, number: int | None) -> Done:
    """No number confirms the tracklet's animal, and 0 says that it is none of the herd."""
    db, herd = journal.db, journal.herd
    row = find(db, select(tracklets), herd, tracklet)
    if number is None and not row.animal:
        raise HerdsightError(f"tracklet {tracklet} has no animal to confirm: say which it is", Reason.CONFLICT)
    number = row.animal if number is None else number
    if number:
        animal = animals.get(db, herd, number)
        if animal.merged_into or row.start_time > (animal.leave_time or np.inf):
            raise HerdsightError(f"animal {number} had left the herd by then", Reason.CONFLICT)
    journal.place([row], (number or None, 1.0, True))
    return f"Said that tracklet {tracklet} is {f'animal {number}' if number else 'none of the herd'}", tracklet


def cut_tracklet(journal: Journal, tracklet: int, at: float) -> Done:
    piece = journal.cut(find(journal.db, select(tracklets), journal.herd, tracklet), at)
    return f"Cut tracklet {piece} off tracklet {tracklet}", piece


def portraits(db: Connection, herd: str, number: int) -> list[bytes]:
    """The pictures that go with an animal to another herd: its photos, and a few crops from across its gallery."""
    shown = (
        select(tracklets.c.id).filter_by(herd=herd, animal=number).where(tracklets.c.exemplar | ~tracklets.c.settled)
    )
    seen = db.scalars(select(crops.c.jpeg).where(crops.c.tracklet.in_(shown)).order_by(crops.c.id)).all()
    return [*db.scalars(select(crops.c.jpeg).filter_by(herd=herd, animal=number)), *seen[:: len(seen) // 24 + 1]]


def present(db: Connection, herd: str, number: int) -> Row[Any]:
    animal = animals.get(db, herd, number)
    if animal.leave_time is not None:
        raise HerdsightError(f"animal {number} has left herd {herd!r}", Reason.CONFLICT)
    return animal


def vouch(journal: Journal, herd: str, number: int, **values: Any) -> None:
    journal.set(schema.animals, {"herd": herd, "number": number}, vouched=True, **values)


def anchor(journal: Journal, number: int) -> None:
    """Fix the tracklet that a person saw as this animal, so that no later assignment gives the name to another."""
    best = animals.best_tracklet(journal.db, journal.herd, number)
    if best and not (row := find(journal.db, select(tracklets), journal.herd, best)).corrected:
        journal.place([row], (number, 1.0, True))


def leave(journal: Journal, animal: Row[Any], **values: Any) -> None:
    """It leaves just after it was last seen, which holds for live cameras and for old recordings alike."""
    when = time.time() if animal.last_seen_time is None else animal.last_seen_time + 0.001
    vouch(journal, journal.herd, animal.number, leave_time=when, **values)
    end_tag(journal, animal.number, when)


def end_tag(journal: Journal, number: int, when: float) -> None:
    for key in journal.db.scalars(select(tags.c.id).filter_by(herd=journal.herd, animal=number, end_time=None)).all():
        journal.set(tags, {"id": key}, end_time=when)


def give_tag(journal: Journal, herd: str, number: int, tag: str) -> None:
    if not tag:
        return
    if other := journal.db.scalar(select(tags.c.animal).filter_by(herd=herd, tag=tag, end_time=None)):
        raise HerdsightError(f"animal {other} of herd {herd!r} has tag {tag!r}", Reason.CONFLICT)
    journal.insert(tags, herd=herd, tag=tag, animal=number, start_time=time.time())


def check_embedder(db: Connection, herd: str, photos: Photos) -> None:
    if photos and photos[0]["embedder"] != herds.get(db, herd).embedder:
        raise EmbedderChangedError


def add_photos(journal: Journal, number: int, photos: Photos) -> None:
    for photo in photos:
        journal.insert(crops, **photo, animal=number, time=time.time())


def recognise(db: Connection, herd: str, photos: Photos) -> int | None:
    known = evidence.load_herd(db, herd)
    if not len(known.gallery):
        return None
    look = to_vectors([photo["embedding"] for photo in photos]).mean(axis=0, keepdims=True)
    asked = Gallery(np.array([-1]), np.zeros(1, int), look, np.array([len(photos)]))
    found = identify(asked, known.gallery, known.herd)
    return int(found.animals[0]) if found.confidences[0] >= RECOGNISED else None


def seconds_together(db: Connection, herd: str, first: int, second: int) -> float:
    a, b = tracklets.alias(), tracklets.alias()
    pairs = select(a.c.start_time, a.c.end_time, b.c.start_time, b.c.end_time)
    pairs = pairs.where(a.c.herd == herd, a.c.animal == first, b.c.herd == herd, b.c.animal == second)
    near = b.c.end_time.between(a.c.start_time, a.c.end_time + evidence.TRACKLET_BOUND_SECONDS) & (
        b.c.start_time <= a.c.end_time
    )
    rows = db.execute(pairs.where(a.c.camera == b.c.camera, near))
    return float(sum(min(row[1], row[3]) - max(row[0], row[2]) for row in rows))
