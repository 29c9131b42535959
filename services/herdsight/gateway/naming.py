"""What a stream has told its client of each tracklet, and the revisions that correct it."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import Row

from herdsight.identity.assignment import SURE
from herdsight.store.animals import display_name
from herdsight.v1.gateway_pb2 import Identity, Revision

UNKNOWN = Identity()


def identity_of(row: Row[Any]) -> Identity:
    if not row.animal:
        return UNKNOWN
    return Identity(animal=row.animal, name=display_name(row.animal, row.name, row.tag), confidence=row.confidence)


class Names:
    def __init__(self) -> None:
        self.told: dict[int, Identity] = {}
        self._heirs: dict[int, tuple[int, float]] = {}  # tracklets not yet assigned: their predecessor, and how surely
        self._withdrawn: set[int] = set()  # those that lost a name in a clash, which their earlier frames still have

    def know(self, rows: Iterable[Row[Any]]) -> None:
        self.told |= {row.id: identity_of(row) for row in rows}

    def inherit(self, tracklet: int, predecessor: int, probability: float) -> None:
        """Until it is assigned, a tracklet that was cut from another goes by that one's name."""
        self._heirs[tracklet] = predecessor, probability
        self.told[tracklet] = self._inherited(tracklet)

    def in_frame(self, tracklets: Sequence[int]) -> list[Identity]:
        """Each tracklet's identity. Where provisional names clash, the surer keeps its name."""
        identities = [self.told.setdefault(tracklet, UNKNOWN) for tracklet in tracklets]
        animals = [identity.animal for identity in identities if identity.animal]
        if len(set(animals)) < len(animals):
            taken = set()
            for row in sorted(range(len(tracklets)), key=lambda row: (-identities[row].confidence, tracklets[row])):
                if identities[row].animal and identities[row].animal in taken:
                    identities[row] = self.told[tracklets[row]] = UNKNOWN
                    self._withdrawn.add(tracklets[row])
                taken.add(identities[row].animal)
        return identities

    def revise(self, rows: Iterable[Row[Any]], ended: Collection[int]) -> list[Revision]:
        """Take in stored identities. The `ended` tracklets are then forgotten, and revised by events alone."""
        news = {row.id: identity_of(row) for row in rows}
        before = self.told.copy()
        self.told |= {key: identity for key, identity in news.items() if key in before}
        self._heirs = {key: heir for key, heir in self._heirs.items() if key not in news}
        for key in self._heirs:
            news[key] = self.told[key] = self._inherited(key)
        for key in ended:
            self.told.pop(key, None)
        owed, self._withdrawn = self._withdrawn, (self._withdrawn - news.keys()) & self.told.keys()
        return [
            Revision(tracklet=key, identity=identity)
            for key, identity in news.items()
            if key in owed
            or key not in before
            or (before[key].animal, before[key].name) != (identity.animal, identity.name)
        ]

    def _inherited(self, tracklet: int) -> Identity:
        predecessor, probability = self._heirs[tracklet]
        old = self.told.get(predecessor, UNKNOWN)
        confidence = old.confidence * probability
        return Identity(animal=old.animal, name=old.name, confidence=confidence) if confidence >= SURE else UNKNOWN
