"""An invented bike-share system in GBFS's own shape. The same seed and time always give the same answer."""

import math
import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.setup.demo import Demo

_CENTRE = 38.9, -77.03
_REGIONS = ("Northeast", "Northwest", "Southwest", "Southeast")
_STREETS = ("Alder", "Barge", "Canal", "Ferry", "Heron", "Juniper", "Mill", "Quay", "Sluice", "Towpath", "Weir")
_FEEDS = ("system_information", "system_regions", "vehicle_types", "station_information", "station_status")


@dataclass(frozen=True)
class _Station:
    number: int
    street: str
    # In degrees from the centre.
    distance: float
    bearing: float
    capacity: int
    phase: float

    def bikes(self, time: int) -> int:
        """Commuters fill the centre by day and the outskirts by night. Other trips come and go within the hour."""
        daytime = math.cos((time / 3600 - 18) * math.tau / 24)  # 18:00 UTC is early afternoon here.
        commute = 0.3 * daytime * (1 if self.distance < 0.03 else -1)
        errands = 0.08 * (1.2 + daytime) * math.sin(time / (500 + 100 * self.phase) + self.phase)
        return round(self.capacity * (0.5 + commute + errands))


@dataclass(frozen=True)
class System:
    """With more `stations`, the earlier ones stay as they are."""

    stations: int = 120
    version: str = "2.3"
    ttl: int = 10
    seed: int = 1

    def answer(self, path: str, origin: str, now: datetime) -> dict[str, Any] | None:
        time = int(now.timestamp()) // max(self.ttl, 1) * max(self.ttl, 1)
        folder, _, file = path.rpartition("/")
        if not folder.endswith("/gbfs") or (data := self._data(file.removesuffix(".json"), origin, time)) is None:
            return None
        return {"last_updated": self._time(time), "ttl": self.ttl, "version": self.version, "data": data}

    def _data(self, name: str, origin: str, time: int) -> dict[str, Any] | None:
        match name:
            case "gbfs":
                feeds = {"feeds": [{"name": feed, "url": f"{origin}/gbfs/{feed}.json"} for feed in _FEEDS]}
                return feeds if self.version >= "3" else {"en": feeds}
            case "system_information":
                language = {"languages": ["en"]} if self.version >= "3" else {"language": "en"}
                return {"system_id": "sample", "name": self._text("Towpath Bikes"), "timezone": "EST5EDT"} | language
            case "system_regions":
                return {"regions": [{"region_id": str(n), "name": self._text(r)} for n, r in enumerate(_REGIONS)]}
            case "vehicle_types":
                kinds = {"classic": "human", "assisted": "electric_assist"}
                return {
                    "vehicle_types": [
                        {"vehicle_type_id": kind, "form_factor": "bicycle", "propulsion_type": propulsion}
                        for kind, propulsion in kinds.items()
                    ]
                }
            case "station_information":
                return {"stations": [self._information(station) for station in self._stations]}
            case "station_status":
                return {"stations": [self._status(station, time) for station in self._stations]}
        return None

    @cached_property
    def _stations(self) -> list[_Station]:
        chance = random.Random(self.seed)
        return [
            _Station(
                number=number,
                street=chance.choice(_STREETS),
                distance=abs(chance.gauss(0, 0.045)),
                bearing=chance.random() * math.tau,
                capacity=chance.randrange(11, 36, 4),
                phase=chance.random() * math.tau,
            )
            for number in range(1, self.stations + 1)
        ]

    def _information(self, station: _Station) -> dict[str, Any]:
        return {
            "station_id": self._id(station),
            "name": self._text(f"{station.street} St & Avenue {station.number}"),
            "short_name": self._text(str(70_000 + station.number)),
            "lat": round(_CENTRE[0] + station.distance * math.sin(station.bearing), 6),
            "lon": round(_CENTRE[1] + station.distance * math.cos(station.bearing) * 1.3, 6),
            "capacity": station.capacity,
            "region_id": str(int(station.bearing / math.tau * len(_REGIONS))),
            "rental_methods": ["KEY", "CREDITCARD"] if self.version < "2.1" else ["key", "creditcard"],
        }

    def _status(self, station: _Station, time: int) -> dict[str, Any]:
        bikes, flag = station.bikes(time), int if self.version < "2" else bool
        broken = int((time // 3600 + station.number) % 17 == 0 and bikes < station.capacity)
        noun, ebikes = "vehicles" if self.version >= "3" else "bikes", bikes // 4
        by_type = [
            {"vehicle_type_id": "classic", "count": bikes - ebikes},
            {"vehicle_type_id": "assisted", "count": ebikes},
        ]
        return {
            "station_id": self._id(station),
            f"num_{noun}_available": bikes,
            f"num_{noun}_disabled": broken,
            "num_docks_available": station.capacity - bikes - broken,
            "num_docks_disabled": 0,
            "is_installed": flag(True),
            "is_renting": flag((time // 86_400 + station.number) % 97 > 0),
            "is_returning": flag(True),
            "last_reported": self._time(time - (time + station.number * 7) % 120),
        } | ({"num_ebikes_available": ebikes} if self.version < "2.1" else {"vehicle_types_available": by_type})

    def _id(self, station: _Station) -> str:
        return f"station-{station.number:04}"

    def _text(self, text: str) -> object:
        return [{"text": text, "language": "en"}] if self.version >= "3" else text

    def _time(self, time: int) -> object:
        return datetime.fromtimestamp(time, UTC).isoformat() if self.version >= "3" else time


_USUAL = System()


def answer(path: str, query: dict[str, str], now: datetime, origin: str) -> object | None:
    """The JSON body that a service at `origin` gives at the time `now`, or None for 404."""
    return _USUAL.answer(path, origin, now)


def environment(origin: str) -> dict[str, str]:
    """The variables that point the dataset at that service."""
    return {"GBFS_URL": f"{origin}/gbfs/gbfs.json"}


def play(demo: "Demo") -> None:
    """A day and a half, hour by hour."""
    for hours in range(36, -1, -1):
        demo.run(timedelta(hours=hours))
