"""A form with a table of like lines. The page shows the filled lines and one empty one."""

from typing import Any, ClassVar

from django import forms
from django.utils.translation import gettext as _

from backoffice.forms import StaffForm


class LinesForm(StaffForm):
    """The filled lines are cleaned to a list of dicts, under "lines"."""

    most_lines: ClassVar[int]
    lines_come_last = False  # after the other fields

    def line_fields(self) -> dict[str, forms.Field]:
        """A new set of one line's fields. Those that are required are so only in a line that is in use."""
        raise NotImplementedError

    def prepare(self) -> None:
        self.columns = self.line_fields()
        for index in range(self.most_lines):
            for name, field in self.line_fields().items():
                field.required = False
                # The style sheet tells an empty line by its placeholders.
                field.widget.attrs |= {"placeholder": " ", "aria-label": f"{field.label} {index + 1}"}
                self.fields[f"{name}_{index}"] = field

    @property
    def lines(self) -> list[list[forms.BoundField]]:
        return [[self[f"{name}_{index}"] for name in self.columns] for index in range(self.most_lines)]

    def visible_fields(self) -> list[forms.BoundField]:
        return [field for field in super().visible_fields() if field.name in self.declared_fields]

    def clean(self) -> dict[str, Any]:
        lines = []
        for index in range(self.most_lines):
            line = {name: self.cleaned_data.pop(f"{name}_{index}", None) for name in self.columns}
            typed = (
                name for name, field in self.columns.items() if not isinstance(field.widget, forms.Select)
            )
            if any(line[name] for name in typed):
                lines.append(line)
                for name, field in self.columns.items():
                    if field.required and not line[name] and f"{name}_{index}" not in self.errors:
                        self.add_error(f"{name}_{index}", field.error_messages["required"])
        if not lines and not self.errors:
            raise forms.ValidationError(_("Fill in at least one line."))
        return self.cleaned_data | {"lines": lines}
