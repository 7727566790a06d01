"""A page is a stack of panels, and any section may add one to any page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from django.core.paginator import Paginator
from django.http import HttpRequest
from django.utils.translation import gettext as _

from backoffice import contents
from backoffice.display import button, show
from backoffice.roles import Ability, can

HOME = "home"
STATUS = "status"


@dataclass(frozen=True)
class Panel:
    """Shows whichever parts it has. Strings are escaped unless they come from `format_html`."""

    title: object = ""
    note: object = ""
    facts: Sequence[tuple[object, object]] = ()
    headings: Sequence[object] = ()
    rows: Sequence[Sequence[object]] = ()
    text: str = ""  # kept as typed, line by line
    html: str = ""  # untrusted: shown in a frame that can run and load nothing
    buttons: Sequence[str] = ()
    alarming: bool = False
    # For a preview whose figures never hold still: what staff confirm in its place.
    steady: "Panel | None" = None

    @property
    def shown_facts(self) -> list[tuple[object, object]]:
        return [(label, show(value)) for label, value in self.facts]

    @property
    def shown_rows(self) -> list[list[object]]:
        return [[show(value) for value in row] for row in self.rows]


Builder = TypeVar("Builder", bound=Callable[..., Panel | None])


@dataclass(frozen=True)
class Placement:
    place: object
    order: int
    needs: Ability
    build: Callable[..., Panel | None]


def panel(place: object, order: int, *, needs: Ability = Ability.VIEW) -> Callable[[Builder], Builder]:
    """`place` is a model, whose builders take (request, row), or a page's name, whose builders take (request).

    A builder with nothing to show returns None. On a row's page, its own fields stand at order 0.
    """
    return lambda build: contents.describe(build, Placement(place, order, needs, build))


def page_of(request: HttpRequest, name: str, rows: Any, size: int) -> tuple[list[Any], list[str]]:
    """For a long table, latest first: the page that the address asks for under `name`, and buttons to the others."""
    page = Paginator(rows, size).get_page(request.GET.get(name))
    turns = [(page.has_previous(), -1, _("More recent")), (page.has_next(), 1, _("Earlier"))]
    return list(page), [button(f"?{name}={page.number + by}", label) for there, by, label in turns if there]


def collect(request: HttpRequest, place: object, *row: Any) -> list[Panel]:
    here = (one for one in contents.site().panels if one.place == place and can(request, one.needs))
    built = (one.build(request, *row) for one in here)
    return [one for one in built if one]
