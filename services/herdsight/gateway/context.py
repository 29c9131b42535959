"""What all of a gateway's calls share."""

import asyncio

from herdsight.gateway.models import Embedders, NamedModels
from herdsight.gateway.peers import Peers
from herdsight.settings import Settings
from herdsight.store.database import Store


class Gateway:
    def __init__(self, store: Store, peers: Peers, settings: Settings) -> None:
        self.store, self.peers = store, peers
        self.settings = settings  # may be replaced at any time; a stream keeps those that it opened with
        self.detectors = NamedModels(peers.detection_models)
        self.classifiers = NamedModels(peers.reid_models)
        self.embedders = Embedders(store, peers)
        self.stopping = asyncio.Event()
