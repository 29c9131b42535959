"""What all of a gateway's calls share."""

import asyncio
from collections import defaultdict

from herdsight.gateway.models import Embedders, NamedModels
from herdsight.gateway.peers import Peers
from herdsight.settings import Settings
from herdsight.store.database import Store


class Gateway:
    def __init__(self, store: Store, peers: Peers, settings: Settings, most_looks: int) -> None:
        self.store, self.peers = store, peers
        self.settings = settings  # may be replaced at any time; a stream keeps those that it opened with
        self.detectors = NamedModels(peers.detection_models)
        self.classifiers = NamedModels(peers.reid_models)
        self.embedders = Embedders(store, peers)
        # Two assignments of one herd at once would spoil each other, and one would be done again.
        self.deciding: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        # Frames in detection, over all streams. More would slow the event loop until the backlog stayed in the
        # connections, where nothing can drop it. Turns come in order, so cameras share a shortage evenly.
        self.looking = asyncio.Semaphore(most_looks)
        self.stopping = asyncio.Event()
