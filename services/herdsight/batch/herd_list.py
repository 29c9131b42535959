"""What a farm's herd list changes in the herd. All of it is checked before any of it is done."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from herdsight.errors import HerdsightError, in_place
from herdsight.gateway.texts import label
from herdsight.v1.herd_pb2 import Animal, UpdateAnimalRequest


def changes(
    file: Path, rows: Iterable[tuple[int, Mapping[str, str]]], animals: Sequence[Animal]
) -> tuple[list[UpdateAnimalRequest], list[str]]:
    """The requests to make, and the listed tags that no animal wears. An empty cell changes nothing."""
    by_number, wearers = {str(each.number): each for each in animals}, {each.tag: each for each in animals if each.tag}
    requests, strangers, listed = [], [], set[str]()
    for line, row in rows:
        with in_place(f"{file}, line {line}"):
            tag, name = label(row["tag"], "a tag"), label(row["name"], "a name")
            animal = by_number.get(row["animal"]) if row["animal"] else wearers.get(tag)
            if row["animal"] and not animal:
                raise HerdsightError(f"the herd has no animal with the number {row['animal']!r}")
            if animal and tag.isdigit() and animal.tag.lstrip("0") == tag:  # a spreadsheet drops leading zeros
                tag = animal.tag
            if wearers.get(tag, animal) is not animal:
                raise HerdsightError(f"animal {wearers[tag].number} wears tag {tag!r}")
            own = {f"tag {tag!r}" if tag else "", f"animal {animal.number}" if animal else ""} - {""}
            if own & listed:
                raise HerdsightError(f"{min(own & listed)} is listed twice")
        listed |= own
        if not animal:
            strangers += [tag] * bool(tag)
            continue
        new_tag, new_name = (None if now in ("", was) else now for now, was in ((tag, animal.tag), (name, animal.name)))
        if new_tag or new_name:
            requests.append(UpdateAnimalRequest(animal=animal.number, tag=new_tag, name=new_name))
    return requests, strangers
