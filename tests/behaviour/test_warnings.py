import numpy as np
import pytest

from herdsight.behaviour.timeline import TOTALS, Activity
from herdsight.behaviour.warnings import Kind
from herdsight.settings import WarningSettings
from herdsight.simulation.days import DAY, HOUR, Change, Days
from herdsight.v1 import history_pb2 as pb
from tests.behaviour.farm import BARN, MIDNIGHT

CALM = {"animals": 12, "days": 10, "variation": 0.03}


def raised(days, totals=None, **options):
    return {(animal, kind) for animal, kind, _ in days.warnings(WarningSettings(), totals, **options)}


def test_a_drop_in_feeding_is_flagged_within_a_day_and_few_warnings_are_false():
    onsets = np.random.default_rng(7).uniform(8 * DAY, 12 * DAY, 50)
    changes = tuple(Change(animal, Activity.FEEDING, onset, 0.6) for animal, onset in enumerate(onsets, 1))
    found = Days(animals=200, seed=7, variation=0.07, changes=changes).warnings(WarningSettings())
    timely = {
        animal
        for animal, kind, time in found
        if animal <= 50 and kind == Kind.FEEDING_LESS and 0 < time - onsets[animal - 1] <= DAY
    }
    assert len(timely) >= 46
    assert sum(animal > 50 for animal, _, _ in found) <= 150 * 10 / 100  # the first four days cannot warn


@pytest.mark.parametrize("hours", [0.5, 5, 12, 60])
def test_an_outage_flags_nobody(hours):
    assert not raised(Days(**CALM, outages=((6.3 * DAY, 6.3 * DAY + hours * HOUR),)))


def test_losing_the_troughs_camera_flags_nobody_while_another_works():
    days, dark = Days(**CALM), slice(7 * 24, 9 * 24)
    totals, cameras = days.hourly_seconds(), np.ones((2, 240))
    totals[:, dark, TOTALS.index("feeding_seconds")] = 0
    assert len(raised(days, totals, cameras=cameras)) == 12
    cameras[1, dark] = 0
    assert not raised(days, totals, cameras=cameras)


def test_a_herd_that_goes_unrecognised_is_not_said_to_feed_less():
    days = Days(**CALM)
    totals = days.hourly_seconds()
    unassigned = np.zeros(totals.shape[1:])
    totals[:, 8 * 24 :] /= 2
    assert raised(days, totals)
    unassigned[8 * 24 :] = totals[:, 8 * 24 :].sum(axis=0)
    assert not raised(days, totals, unassigned=unassigned)


def test_each_kind_of_change_has_its_warning():
    days = Days(
        **CALM,
        changes=(
            Change(1, Activity.LYING, -DAY, 0.7),
            Change(1, Activity.LYING, 7 * DAY, 1.6),
            Change(2, Activity.MOVING, 7 * DAY, 0.3),
        ),
    )
    totals = days.hourly_seconds()
    totals[2, 8 * 24 :] = 0
    feeding, trough = TOTALS.index("feeding_seconds"), TOTALS.index("trough_seconds")
    totals[3, :, trough], totals[3, :, feeding] = totals[3, :, feeding] * np.where(np.arange(240) < 8 * 24, 1, 0.5), 0
    expected = {(1, Kind.LYING_LONGER), (2, Kind.MOVING_LESS), (3, Kind.NOT_SEEN), (4, Kind.TROUGH_LESS)}
    assert raised(days, totals) - {(3, Kind.FEEDING_LESS)} == expected


def test_warnings_are_stored_sent_ended_and_withdrawn(any_farm):
    changes = Change(2, Activity.FEEDING, 5.5 * DAY, 0.5), Change(2, Activity.FEEDING, 7 * DAY, 2)
    any_farm.live(Days(animals=3, days=9, variation=0.03, changes=changes))
    (warning,) = any_farm.reader.warnings(pb.Period())
    assert (warning.animal.number, warning.kind) == (2, pb.WARNING_KIND_FEEDING_LESS)
    assert 5.5 < (warning.start_time.seconds - MIDNIGHT) / DAY <= 6.5 < (warning.end_time.seconds - MIDNIGHT) / DAY <= 8
    assert warning.seconds < 0.72 * warning.usual_seconds
    assert not list(any_farm.reader.warnings(pb.Period(date="2024-05-07")))

    any_farm.configure(cameras={"barn": BARN}, herds={"default": {"warnings": {"feeding_drop": None}}})
    assert not list(any_farm.reader.warnings(pb.Period()))
    call = any_farm.history.WatchEvents(pb.WatchEventsRequest(), timeout=60)
    last = next(call).cursor
    call.cancel()
    sent = any_farm.events(0, last)
    assert {event.warning.id for event in sent} == {warning.id}
    assert (sent[0].withdrawn, sent[-2].warning, sent[-1].withdrawn) == (False, warning, True)
