"""What people can do to a herd, and that the machine respects it."""

from dataclasses import replace

import grpc
import pytest
from sqlalchemy import func, select, true

from herdsight.messages import from_image, to_timestamp
from herdsight.store import assignments, crops, schema
from herdsight.v1 import herd_pb2 as pb
from herdsight.video.images import decode_image, region
from tests.support.scenes import START, film, grazing, herd_of, shot

DAY = 86400


def call(barn, method, **fields):
    return getattr(barn.client.herd, method)(getattr(pb, f"{method}Request")(herd=barn.herd, **fields))


def refusal(barn, method, **fields):
    with pytest.raises(grpc.RpcError) as raised:
        call(barn, method, **fields)
    return f"{raised.value.code().name}: {raised.value.details()}"


def state(barn):
    animals = [(each.number, each.name, each.tag, each.HasField("leave_time")) for each in barn.animals(show_left=True)]
    return animals, [(each.id, each.identity.animal, each.corrected, each.end_time) for each in barn.tracklets()]


def names(played):
    return [each.identity.name for each in played.results[-1].sightings]


def photos(coat):
    return [
        from_image(region(image, boxes.boxes[0]).copy())
        for image, boxes in (shot([grazing(coat, t)]) for t in range(0, 12, 2))
    ]


def think_again(barn):
    for decide in (assignments.one_camera, assignments.afresh):
        assignments.reassign(barn.gateway.store, barn.herd, true(), decide)


@pytest.fixture
def seen(any_barn):
    """A herd of three that has been seen once, with the animals' numbers and tracklets by coat."""
    played = any_barn.play(film(herd_of(0, 1, 2), 12), source="monday.mp4", source_start_time=to_timestamp(START - 30))
    return any_barn, played.animals(0), played.tracklets(0)


def next_day(barn, *coats, day=1, **start):
    return barn.play(
        film(lambda time: [grazing(coat, time, 11 - coat) for coat in coats], 12, start=START + day * DAY), **start
    )


def test_animals_are_listed_in_pages_fetched_and_named(seen):
    barn, numbers, _ = seen
    first = call(barn, "ListAnimals", page_size=2)
    second = call(barn, "ListAnimals", page_size=2, page_token=first.next_page_token)
    assert [each.number for each in (*first.animals, *second.animals)] == [1, 2, 3]
    assert not second.next_page_token
    assert decode_image(call(barn, "GetAnimal", animal=1).photo).shape[1] > 40

    name = "Rosé 花花 '); DROP TABLE animals; --"
    assert call(barn, "UpdateAnimal", animal=numbers[1], name=name, tag="NL 4711").animal.name == name
    assert names(next_day(barn, 0, 1, 2))[1] == name
    assert "has tag 'NL 4711'" in refusal(barn, "UpdateAnimal", animal=numbers[0], tag="NL 4711")
    assert refusal(barn, "GetAnimal", animal=2**32 - 1).startswith("NOT_FOUND")
    assert refusal(barn, "UpdateAnimal", animal=1, name="a\0b").startswith("INVALID_ARGUMENT")
    assert refusal(replace(barn, herd="typo"), "ListAnimals").startswith("NOT_FOUND")


def test_a_repeated_request_changes_nothing(seen):
    barn, _, _ = seen
    first = call(barn, "RetireAnimal", animal=1, request_id="once")
    assert call(barn, "RetireAnimal", animal=1, request_id="once") == first
    assert len(call(barn, "ListCorrections").corrections) == 1


def test_animals_enrolled_from_photos_are_recognised(any_barn):
    for coat in range(4):
        call(any_barn, "EnrolAnimal", tag=f"tag {coat}", photos=photos(coat))
    assert names(next_day(any_barn, 2, 0, 3)) == ["tag 2", "tag 0", "tag 3"]
    assert len(any_barn.animals()) == 4


def test_enrolling_from_a_tracklet_tags_its_animal(seen):
    barn, numbers, tracklets = seen
    assert call(barn, "EnrolAnimal", tag="4711", tracklet=tracklets[2]).animal.number == numbers[2]
    assert names(next_day(barn, 0, 1, 2))[2] == "4711"


def test_a_correction_swaps_the_two_and_the_machine_never_undoes_it(seen):
    barn, numbers, _ = seen
    later = next_day(barn, 0, 1, 2).tracklets(0)
    call(barn, "CorrectTracklet", tracklet=later[0], animal=numbers[1])
    think_again(barn)
    now = {each.id: each.identity.animal for each in barn.tracklets()}
    assert now[later[0]] == numbers[1] != now[later[1]]
    assert "correct that first" in refusal(barn, "CorrectTracklet", tracklet=later[2], animal=numbers[1])


def test_tracklets_are_listed_by_doubt_with_their_place_and_crops(seen):
    barn, _, tracklets = seen
    barn.play(film(herd_of(0, 1, 2), 6, start=START + DAY, pixels=False))
    listed = barn.tracklets(by_doubt=True, page_size=2)
    assert len(listed) == 6
    assert {each.id for each in listed[3:]} == set(tracklets)
    assert (listed[-1].source, listed[-1].source_seconds) == ("monday.mp4", 30)
    assert len(call(barn, "GetTracklet", tracklet=tracklets[0]).crops) > 2
    assert call(barn, "CorrectTracklet", tracklet=tracklets[0]).tracklet.identity.confidence == 1
    assert len(barn.tracklets(by_doubt=True)) == 5


def test_a_cut_parts_boxes_and_crops_for_good(seen):
    barn, numbers, tracklets = seen
    before = len(call(barn, "GetTracklet", tracklet=tracklets[0]).crops)
    piece = call(barn, "CutTracklet", tracklet=tracklets[0], cut_time=to_timestamp(START + 4)).tracklet
    first, second = (call(barn, "GetTracklet", tracklet=key) for key in (tracklets[0], piece.id))
    assert first.tracklet.end_time.ToMilliseconds() < (START + 4) * 1000 <= piece.start_time.ToMilliseconds()
    assert (first.tracklet.identity.animal, piece.identity.animal) == (numbers[0], 0)
    assert len(first.crops) + len(second.crops) == before > len(first.crops)
    think_again(barn)
    assert (
        len({call(barn, "GetTracklet", tracklet=key).tracklet.identity.animal for key in (tracklets[0], piece.id)}) == 2
    )


def test_merging_joins_two_animals_unless_they_were_seen_together(seen):
    barn, numbers, _ = seen
    assert "in view together" in refusal(barn, "MergeAnimals", animal=1, into=2)
    later = next_day(barn, 0).tracklets(0)[0]
    call(barn, "CorrectTracklet", tracklet=later, animal=0)
    twin = call(barn, "EnrolAnimal", tag="4711", tracklet=later).animal.number
    assert call(barn, "MergeAnimals", animal=twin, into=numbers[1]).animal.tag == "4711"
    think_again(barn)
    assert len(barn.animals()) == 3
    assert later in [each.id for each in barn.tracklets(animal=numbers[1])]


def test_a_retired_animal_keeps_its_history_and_frees_its_tag(seen):
    barn, numbers, tracklets = seen
    call(barn, "UpdateAnimal", animal=numbers[0], tag="4711")
    assert call(barn, "RetireAnimal", animal=numbers[0]).animal.tag == "4711"
    assert numbers[0] not in next_day(barn, 0, 1, 2).animals(0)
    assert [each.id for each in barn.tracklets(animal=numbers[0])] == [tracklets[0]]
    assert call(barn, "UpdateAnimal", animal=numbers[1], tag="4711").animal.tag == "4711"


def test_a_transferred_animal_is_known_in_its_new_herd(seen):
    barn, numbers, _ = seen
    other = replace(barn, herd=barn.herd + "-dry")
    other.play(film(herd_of(4, 5), 12))
    call(barn, "UpdateAnimal", animal=numbers[1], name="Daisy", tag="4711")
    assert call(barn, "TransferAnimal", animal=numbers[1], to_herd=other.herd).animal.tag == "4711"
    assert names(next_day(other, 4, 5, 1))[2] == "Daisy"
    assert len(barn.animals()) == 2


def test_every_correction_can_be_undone(seen):
    barn, numbers, tracklets = seen
    later = next_day(barn, 0, 1, 2).tracklets(0)
    changes = [
        lambda: call(barn, "UpdateAnimal", animal=numbers[0], name="Daisy", tag="1"),
        lambda: call(barn, "UpdateAnimal", animal=numbers[0], tag="2"),
        lambda: call(barn, "CutTracklet", tracklet=later[2], cut_time=to_timestamp(START + DAY + 5)),
        lambda: call(barn, "CorrectTracklet", tracklet=later[1], animal=numbers[2]),
        lambda: call(barn, "EnrolAnimal", tag="9", photos=photos(9)),
        lambda: call(barn, "MergeAnimals", animal=barn.animals()[-1].number, into=numbers[1]),
        lambda: call(barn, "CorrectTracklet", tracklet=tracklets[2], animal=0),
        lambda: call(barn, "TransferAnimal", animal=numbers[0], to_herd=barn.herd + "-dry"),
        lambda: call(barn, "RetireAnimal", animal=numbers[1]),
    ]
    done = [(state(barn), change().correction.id) for change in changes]
    assert f"undo correction {done[-2][1]} first" in refusal(barn, "UndoCorrection", correction=done[0][1])
    for before, correction in reversed(done):
        assert state(barn) != before
        assert call(barn, "UndoCorrection", correction=correction).correction.undone
        assert state(barn) == before
    assert not replace(barn, herd=barn.herd + "-dry").animals(show_left=True)


def read(tag, coat, spot, time):
    place = grazing(coat, time % DAY, spot)[1]
    return pb.Read(tag=tag, camera="pen", read_time=to_timestamp(START + time), x=place.real, y=place.imag)


def test_tag_reads_name_animals_that_looks_cannot_tell_apart(any_barn):
    def play(day, spots):
        return any_barn.play(
            film(lambda t: [grazing(0, t, spot) for spot in spots], 8, start=START + day * DAY, pixels=False)
        )

    play(0, [0, 1, 2])
    after = [read("A", 0, 0, 3), read("B", 0, 1, 3), read("C", 0, 2, 4), read("nobody", 0, 9, 3)]
    assert call(any_barn, "AddReads", reads=after).matched_count == 3
    assert call(any_barn, "AddReads", reads=after).matched_count == 0
    call(any_barn, "AddReads", reads=[read("C", 0, 5, DAY + 2), read("A", 0, 6, DAY + 2)])  # before their frames
    assert names(play(1, [4, 5, 6])) == ["B", "C", "A"]

    late = play(2, [8, 9, 10]).tracklets(0)
    call(any_barn, "AddReads", reads=[read("B", 0, 10, 2 * DAY + 2)])
    assert call(any_barn, "GetTracklet", tracklet=late[2]).tracklet.identity.name == "B"
    assert len(any_barn.animals()) == 3


def test_crops_stay_bounded_and_the_gallery_keeps_its_own(any_barn, monkeypatch):
    monkeypatch.setattr(crops, "MOST_CROPS", 10)
    monkeypatch.setattr("herdsight.identity.gallery.SIZE", 2)
    any_barn.play(film(lambda time: herd_of(0, 1)(time) if time % 9 < 6 else [], 54))
    with any_barn.gateway.store.writing() as db:
        by_exemplar = (
            select(schema.tracklets.c.exemplar, func.count()).filter_by(herd=any_barn.herd).group_by("exemplar")
        )
        by_exemplar = by_exemplar.join(schema.crops, schema.crops.c.tracklet == schema.tracklets.c.id)
        before = dict(db.execute(by_exemplar).all())
        crops.thin(db, any_barn.herd)
        after = dict(db.execute(by_exemplar).all())
    assert before[False] > 10 >= after[False] > 0
    assert after[True] == before[True]
