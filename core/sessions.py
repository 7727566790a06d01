"""The session engine. Only a hash of a session's cookie is stored, so a dump logs nobody in."""

import hashlib
from typing import Any

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.backends import db
from django.utils import timezone

from core.models import Session


class SessionStore(db.SessionStore):
    @classmethod
    def get_model_class(cls) -> type[Session]:
        return Session

    def load(self) -> dict[str, Any]:
        stored = Session.objects.filter(pk=_hashed(self.session_key), expire_date__gt=timezone.now()).first()
        if stored is None:
            self._session_key = None
        return self.decode(stored.session_data) if stored else {}

    def exists(self, session_key: str) -> bool:
        return super().exists(_hashed(session_key))

    def delete(self, session_key: str | None = None) -> None:
        if key := session_key or self.session_key:
            super().delete(_hashed(key))

    def create_model_instance(self, data: dict[str, Any]) -> Session:
        return Session(
            session_key=_hashed(self.session_key),
            session_data=self.encode(data),
            expire_date=self.get_expiry_date(),
            user_id=data.get(SESSION_KEY),
        )


def _hashed(key: str | None) -> str:
    return hashlib.sha256(str(key).encode()).hexdigest()[:40]
