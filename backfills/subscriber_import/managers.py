"""The users that a file names as account managers."""

import re
from collections import defaultdict

from django.contrib.auth.models import User
from django.utils.translation import gettext as _

from backfills.tables.cells import fold, quote


class AmbiguousManager(Exception):
    pass


class Managers:
    """Finds a user by login, email or full name, and creates one who cannot log in for an unknown name."""

    def __init__(self) -> None:
        self.created: list[str] = []
        self._logins: dict[str, int] = {}
        self._named: dict[str, set[int]] = defaultdict(set)
        for user in User.objects.all():
            self._index(user)

    def user_id(self, name: str) -> int:
        if name in self._logins:
            return self._logins[name]
        matches = self._named[fold(name)]
        if len(matches) > 1:
            raise AmbiguousManager(
                _("manager %(name)s fits several users: write the login.") % {"name": quote(name)}
            )
        return next(iter(matches)) if matches else self._create(name)

    def _create(self, name: str) -> int:
        user = User(username=re.sub(r"[^\w.@+-]+", ".", name), is_active=False)
        if "@" in name:
            user.email = name
        else:
            user.first_name = name
        user.set_unusable_password()
        user.save()
        self._index(user)
        self.created.append(name)
        return user.pk

    def _index(self, user: User) -> None:
        self._logins[user.username] = user.pk
        for name in (user.username, user.email, user.get_full_name(), user.last_name + user.first_name):
            if name:
                self._named[fold(name)].add(user.pk)
