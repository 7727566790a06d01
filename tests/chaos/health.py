"""An outside monitor: what /health said during each fault that stopped work."""

import time
from dataclasses import dataclass
from itertools import count

import httpx2

# Whatever hangs. It leaves room for a busy machine, and a fault lasts until the answer has come.
PROMPT_SECONDS = 30
# For the checks that run on real time.
ALARM_SECONDS = 90


@dataclass(frozen=True)
class Answer:
    status: int | None  # None if there was none in time
    failing: tuple[str, ...]
    seconds: float

    def names_any(self, alarms):
        return self.status == 503 and not set(alarms).isdisjoint(self.failing)


class Health:
    def __init__(self, doors, gateways):
        self.doors, self.gateways, self.turns = doors, list(gateways), count()
        self.answers = []
        # Each a blow, and the last answer before it was mended.
        self.outages = []

    def ask(self):
        """Of any web server that is up."""
        for _try in range(600):
            gateway, began = self.gateways[next(self.turns) % len(self.gateways)], time.monotonic()
            try:
                reply = self.doors.request(gateway, "GET", "/health", timeout=PROMPT_SECONDS)
                failing = reply.json()["failing"] if reply.status_code in (200, 503) else ()
                answer = Answer(reply.status_code, tuple(failing), time.monotonic() - began)
                break
            except httpx2.TimeoutException:
                answer = Answer(None, (), PROMPT_SECONDS)
                break
            except httpx2.TransportError:
                time.sleep(0.1)
        else:
            answer = Answer(None, (), PROMPT_SECONDS)
        self.answers.append(answer)
        return answer

    def wait(self, will_do, seconds):
        """Returns the last answer."""
        ends, pause = time.monotonic() + seconds, 0.1
        while not will_do(answer := self.ask()) and time.monotonic() < ends:
            time.sleep(pause := min(pause * 1.5, 1))
        return answer

    def watch(self, blow, keep_up=lambda: None):
        """`keep_up` is called after each answer that lacks the alarm."""

        def has_alarm(answer):
            if not (is_named := answer.names_any(blow.alarms)):
                keep_up()
            return is_named

        self.outages.append((blow, self.wait(has_alarm, ALARM_SECONDS)))
