"""What the watchdog has told staff, and whether more is due. It is kept in a file: the database may be down."""

import logging
from datetime import date, datetime, timedelta
from enum import Enum, auto
from pathlib import Path
from typing import Self

from pydantic import AwareDatetime, BaseModel, ValidationError

logger = logging.getLogger(__name__)

REMINDER = timedelta(hours=6)
DAY = timedelta(days=1)
RECOVERIES_A_DAY = 3


class News(Enum):
    TROUBLE = auto()
    REMINDER = auto()
    RECOVERY = auto()


class Told(BaseModel):
    """What one channel has been told. Its instants are real time."""

    # The checks that staff believe to be failing.
    told: set[str] = set()
    told_at: AwareDatetime | None = None
    failed_at: AwareDatetime | None = None
    recoveries: list[AwareDatetime] = []

    def observe(self, failing: set[str], now: datetime) -> News | None:
        """What staff should be told now. It stays due until `note_told`."""
        if failing:
            self.failed_at = now
            if failing - self.told:
                return News.TROUBLE
            return News.REMINDER if _long_ago(self.told_at, now) else None
        # When a check flaps, it is the good news that waits, so staff never think all is well when it is not.
        flapping = sum(now - moment < DAY for moment in self.recoveries) >= RECOVERIES_A_DAY
        return News.RECOVERY if self.told and (not flapping or _long_ago(self.failed_at, now)) else None

    def note_told(self, news: News, failing: set[str], now: datetime) -> None:
        self.told = self.told | failing if news is News.TROUBLE else failing
        self.told_at = now
        if news is News.RECOVERY:
            self.recoveries = [*self.recoveries, now][-RECOVERIES_A_DAY:]


class Reader(Told):
    """A channel's whole memory."""

    counted_through: date | None = None
    # What it has been told of other channels that fail.
    of_channels: Told = Told()


class Memory(Reader):
    """Mail's memory, with that of the other channels inside."""

    recipients: list[str] = []
    books_right_on: date | None = None
    channels: dict[str, Reader] = {}

    @classmethod
    def read(cls, path: Path) -> Self:
        """Without a readable file, whatever is failing is news."""
        try:
            return cls.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return cls()
        except (OSError, ValidationError):
            logger.exception("The watchdog starts afresh, since it cannot read %s", path)
            return cls()

    def write(self, path: Path) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = path.with_suffix(".new")
        draft.write_text(self.model_dump_json())
        draft.replace(path)


def _long_ago(moment: datetime | None, now: datetime) -> bool:
    return moment is None or now - moment >= REMINDER
