import time
from datetime import datetime
from zoneinfo import ZoneInfo

import grpc
import pytest
from pytest import approx
from sqlalchemy import func, select

from herdsight import background
from herdsight.client import pages
from herdsight.settings import Retention
from herdsight.store import history_rebuild, history_schema, schema
from herdsight.v1 import herd_pb2
from herdsight.v1 import history_pb2 as pb
from tests.behaviour.farm import AT_TROUGH, BARN, HERD, HOUR, IN_YARD, NOON, TROUGH, period

IN, OUT = [(650, 400), (950, 400)], [(950, 400), (650, 400)]


def settle(farm):
    """As the background task does, once nothing has changed for a while."""
    background.run(farm.historian.catch_up(HERD))
    with farm.store.writing() as db:
        history_rebuild.announce_bouts(db, HERD, time.time() + 60)


def correct(farm, tracklet, animal):
    return farm.herd.CorrectTracklet(herd_pb2.CorrectTrackletRequest(tracklet=tracklet, animal=animal)).correction


def test_a_cut_tracklet_at_the_trough_is_one_bout_even_across_an_hour(any_farm):
    farm = any_farm
    farm.animals(1), farm.film(NOON - 600, NOON + 600)
    for start in range(-90, 90, 30):  # each piece is derived before the next comes, as on a live camera
        farm.see(1, NOON + start, NOON + start + 29, AT_TROUGH, "feeding")
        budget = farm.budgets()[1]
    assert farm.bouts(pb.ACTIVITY_FEEDING) == [(1, -90, 89)]
    assert (budget.feeding_seconds, budget.feeding_bouts, budget.unobserved_seconds) == (179, 1, 1200 - 179)
    assert farm.budgets(period(NOON - 10, NOON + 7))[1].feeding_seconds == 17


def test_an_animal_that_vanishes_is_unobserved(farm):
    farm.animals(2), farm.film(NOON, NOON + 100)
    farm.see(1, NOON, NOON + 3, AT_TROUGH, "feeding")
    budgets = farm.budgets()
    assert (budgets[1].feeding_seconds, budgets[1].observed_seconds, budgets[1].unobserved_seconds) == (3, 3, 97)
    assert budgets[2].unobserved_seconds == 100 and not budgets[2].HasField("feeding_seconds")


def test_a_plain_detector_gives_time_at_the_trough_and_no_feeding(farm):
    farm.animals(2), farm.film(NOON, NOON + 100)
    farm.see(1, NOON, NOON + 60, AT_TROUGH)
    farm.see(2, NOON, NOON + 60, AT_TROUGH, posture="lying-side")
    budgets = farm.budgets()
    assert (budgets[1].trough_seconds, budgets[2].trough_seconds, budgets[2].lying_seconds) == (60, 0, 60)
    assert not any(map(budgets[1].HasField, ("feeding_seconds", "lying_seconds", "water_seconds")))


def test_overlapping_cameras_count_once(farm):
    farm.animals(1), farm.film(NOON, NOON + 100), farm.film(NOON, NOON + 100, "aisle")
    farm.see(1, NOON, NOON + 20, [(100, 400), (600, 400)], "roaming")
    farm.see(1, NOON, NOON + 20, [(100, 400), (1100, 400)], "roaming", camera="aisle")
    farm.see(1, NOON + 40, NOON + 70, AT_TROUGH, "feeding")
    farm.see(1, NOON + 60, NOON + 80, AT_TROUGH, "feeding", camera="aisle")
    budget = farm.budgets()[1]
    assert (budget.observed_seconds, budget.feeding_seconds, budget.feeding_bouts) == (60, 40, 1)
    assert (budget.distance_metres, budget.speed_metres_per_second) == (approx(10), approx(0.5))


def test_frozen_footage_is_unobserved(farm):
    farm.animals(1), farm.film(NOON, NOON + 50), farm.film(NOON + 50.5, NOON + 200, alive=False)
    farm.see(1, NOON, NOON + 200, AT_TROUGH, "feeding")
    found = farm.reader.budgets(period(NOON, NOON + 200))
    assert (found.budgets[0].feeding_seconds, found.budgets[0].unobserved_seconds, found.watched_seconds) == (
        50,
        150,
        50,
    )


@pytest.mark.parametrize(
    "zone, date, hours", [("Europe/Berlin", "2024-10-27", 25), ("Asia/Kathmandu", "2024-05-07", 24)]
)
def test_days_are_the_farms_own(any_farm, zone, date, hours):
    farm = any_farm
    farm.configure(cameras={"barn": {"time_zone": zone}})
    midnight = datetime.fromisoformat(date).replace(tzinfo=ZoneInfo(zone)).timestamp()
    farm.animals(1), farm.film(midnight - 100, midnight + 200)
    farm.see(1, midnight - 100, midnight + 200, posture="lying")
    assert farm.bouts(pb.ACTIVITY_LYING, midnight) == [(1, -100, 0), (1, 0, 200)]
    budget = farm.budgets(pb.Period(date=date))[1]
    assert (budget.lying_seconds, budget.lying_bouts, budget.unobserved_seconds) == (200, 1, hours * HOUR - 200)
    assert [day.watched_seconds for day in farm.reader.history(pb.Period()).days] == [100, 200]


def test_totals_bouts_and_events_follow_a_correction_and_its_undoing(any_farm):
    farm = any_farm
    farm.animals(2), farm.film(NOON, NOON + 300)
    meal = farm.see(1, NOON, NOON + 60, AT_TROUGH, "feeding")
    farm.configure(cameras={"barn": {"zones": {}}})
    settle(farm)
    (first,) = farm.events(0, 1)
    assert (first.bout.animal.name, first.bout.activity) == ("Animal 1", pb.ACTIVITY_FEEDING)

    correction = correct(farm, meal, 2)
    assert [farm.budgets()[number].feeding_seconds for number in (1, 2)] == [0, 60]
    settle(farm)
    revision, withdrawal, bout = farm.events(first.cursor, 3)
    assert (revision.revision.tracklet, revision.revision.previous_animal, revision.revision.animal.number) == (
        meal,
        1,
        2,
    )
    assert (withdrawal.withdrawn, withdrawal.bout.id, bout.bout.animal.number) == (True, first.bout.id, 2)

    farm.herd.UndoCorrection(herd_pb2.UndoCorrectionRequest(correction=correction.id))
    assert farm.bouts(pb.ACTIVITY_FEEDING) == [(1, 0, 60)]
    correct(farm, meal, 0)
    assert [farm.budgets()[number].feeding_seconds for number in (0, 1, 2)] == [60, 0, 0]


def test_a_redrawn_zone_needs_no_video_and_no_settings_redraw_nothing(any_farm):
    farm = any_farm
    farm.animals(1), farm.film(NOON, NOON + 100)
    farm.see(1, NOON, NOON + 60, IN_YARD)
    assert farm.budgets()[1].trough_seconds == 0
    farm.configure(cameras={"barn": BARN | {"zones": {"rack": TROUGH | {"polygon": [[0, 300], [900, 300], [0, 900]]}}}})
    assert farm.budgets()[1].trough_seconds == 60
    farm.configure()
    assert farm.budgets()[1].trough_seconds == 60


def test_passages_are_paged_in_order_with_the_unknown_ones(any_farm):
    farm = any_farm
    farm.animals(2), farm.film(NOON, NOON + 300)
    for at, (animal, way) in enumerate([(2, IN), (None, IN), (1, IN), (2, OUT)]):
        farm.see(animal, NOON + 30 * at, NOON + 30 * at + 10, way)
    farm.see(1, NOON + 200, NOON + 210, [(950, 700), (650, 700)])  # round the line's end

    def listed(**fields):
        found = pages(farm.history.ListPassages, pb.ListPassagesRequest(page_size=1, **fields), "passages")
        return [(row.animal.number, row.direction, row.order, row.pass_time.seconds - NOON) for row in found]

    inward = pb.DIRECTION_IN
    assert listed() == [(2, inward, 1, 5), (0, inward, 2, 35), (1, inward, 3, 65), (2, pb.DIRECTION_OUT, 1, 95)]
    assert listed(animals=[1]) == [(1, inward, 3, 65)]


def test_an_animal_that_waits_on_the_line_passes_once(farm):
    farm.animals(1), farm.film(NOON, NOON + 400)
    for start, end, way in (
        (0, 10, [(650, 400), (795, 400)]),
        (11, 300, [(795, 400), (805, 400)] * 20),
        (301, 310, [(805, 400), (950, 400)]),
    ):
        farm.see(1, NOON + start, NOON + end, way)
        found = list(farm.reader.passages(pb.Period()))
    assert [row.direction for row in found] == [pb.DIRECTION_IN]


def test_a_backlog_that_takes_many_steps_gives_the_same_totals(farm, monkeypatch):
    monkeypatch.setattr(history_rebuild, "STEP_SECONDS", 0)
    farm.animals(2), farm.film(NOON, NOON + 3 * HOUR)
    for start in range(0, 2 * HOUR + 300, 300):
        for animal in 1, 2:
            farm.see(animal, NOON + start, NOON + start + 299, posture="lying")
    assert [farm.budgets()[animal].lying_seconds for animal in (1, 2)] == [2 * HOUR + 299] * 2
    assert farm.bouts(pb.ACTIVITY_LYING) == [(1, 0, 2 * HOUR + 299), (2, 0, 2 * HOUR + 299)]


def test_totals_outlive_their_paths_and_still_follow_a_merge(any_farm):
    farm = any_farm
    farm.animals(2), farm.film(NOON, NOON + 600)
    farm.see(1, NOON, NOON + 60, AT_TROUGH, age=40)
    farm.see(1, NOON + 80, NOON + 90, IN, age=40)
    farm.see(2, NOON + 200, NOON + 220, AT_TROUGH, age=1)

    def count(table):
        with farm.store.reading() as db:
            return db.scalar(select(func.count()).select_from(table))

    background.run(farm.historian.expire(HERD, Retention()))
    assert (count(schema.tracklets), count(schema.paths)) == (1, 1)
    farm.see(1, NOON + 105, NOON + 135, AT_TROUGH)  # late footage beside what has expired
    assert (farm.budgets()[1].trough_seconds, len(list(farm.reader.passages(pb.Period())))) == (90, 1)

    farm.herd.MergeAnimals(herd_pb2.MergeAnimalsRequest(animal=1, into=2))
    budgets = farm.budgets()
    assert (set(budgets), budgets[2].trough_seconds, budgets[2].trough_bouts) == ({0, 2}, 110, 3)
    assert [row.animal.number for row in farm.reader.passages(pb.Period())] == [2]

    background.run(farm.historian.expire(HERD, Retention(paths_days=1e-9, events_days=1e-9, totals_days=1e-9)))
    tables = history_schema.hours, history_schema.bouts, history_schema.passages, schema.events, schema.coverage
    assert [count(table) for table in (*tables, schema.tracklets, schema.streams)] == [0] * 7
    with pytest.raises(grpc.RpcError, match="have expired"):
        farm.events(1, 1)


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"herd": "goats"}, "no herd 'goats'"),
        ({"period": pb.Period(date="31.1.2027")}, "not a date"),
        ({"period": period(NOON, NOON - 1)}, "ends before it starts"),
        ({"page_token": "nan/1"}, "page token"),
    ],
)
def test_a_bad_request_is_named(farm, fields, message):
    with pytest.raises(grpc.RpcError, match=message):
        farm.history.ListBudgets(pb.ListBudgetsRequest(**fields))


def test_a_herd_with_no_footage_has_an_empty_history(any_farm):
    any_farm.animals(1)
    assert not any_farm.reader.history(pb.Period()).days
    assert any_farm.budgets()[1].observed_seconds == 0
    assert any_farm.reader.timelines(pb.Period(), 2) == {1: [0, 0]}
    assert not [*any_farm.reader.warnings(pb.Period()), *any_farm.reader.bouts(pb.Period())]
