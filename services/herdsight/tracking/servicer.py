"""TrackingService."""

from collections.abc import AsyncIterator

import numpy as np

from herdsight.errors import HerdsightError, Reason
from herdsight.messages import to_detections, to_embeddings, to_seconds, usable
from herdsight.serving.admission import Admission
from herdsight.tracking.tracker import MIN_SCORE, Tracker
from herdsight.v1 import tracking_pb2 as pb
from herdsight.v1.tracking_pb2_grpc import TrackingServiceServicer


class TrackingServicer(TrackingServiceServicer):
    def __init__(self) -> None:
        self._admission = Admission("tracking", 2000)

    async def Track(
        self, request_iterator: AsyncIterator[pb.TrackRequest], context: object = None
    ) -> AsyncIterator[pb.TrackResponse]:
        with self._admission:
            tracker = Tracker()
            async for request in request_iterator:
                if request.HasField("frame"):
                    yield track(tracker, request.frame)
                elif request.HasField("start"):
                    tracker = start(request.start)
                    yield pb.TrackResponse()
                else:
                    yield pb.TrackResponse(checkpoint=tracker.checkpoint())


def start(settings: pb.TrackingStart) -> Tracker:
    tracker = Tracker(strongsort=settings.tracker == pb.TRACKER_STRONGSORT, live=settings.live)
    tracker.reset(settings.checkpoint)
    return tracker


def track(tracker: Tracker, frame: pb.TrackingFrame) -> pb.TrackResponse:
    if not frame.HasField("capture_time"):
        raise HerdsightError("a frame needs a capture time", Reason.BAD_TIME)
    if len(frame.warp) not in (0, 6) or len(frame.embeddings) not in (0, len(frame.detections)):
        raise HerdsightError("a frame takes a warp of 6 numbers, and an embedding of every box or of none")
    found = to_detections(frame.detections)
    kept = np.flatnonzero(usable(found))
    found = found if len(kept) == len(found) else found[kept]
    embeddings = to_embeddings(frame.embeddings)[kept] if frame.embeddings else None
    warp = np.reshape(frame.warp, (2, 3)) if frame.warp else None
    if frame.interrupted:
        tracker.interrupt()
    min_score = frame.min_score if frame.HasField("min_score") else MIN_SCORE
    update = tracker.update(to_seconds(frame.capture_time), found, embeddings, warp, min_score)
    tracklets = np.zeros(len(frame.detections), int)
    tracklets[kept] = update.tracklets
    cuts = [pb.Cut(tracklet=cut.tracklet, predecessor=cut.predecessor, margin=cut.margin) for cut in update.cuts]
    return pb.TrackResponse(
        tracklets=tracklets.tolist(), embed=kept[update.embed].tolist(), cuts=cuts, ended=update.ended
    )
