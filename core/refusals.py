from django.utils.functional import Promise


class Refusal(Exception):
    """A request that the rules do not allow. Nothing was changed; the message is fit to show its sender."""

    code = "refused"
    message: str | Promise = ""

    def __init__(self, message: str | Promise | None = None) -> None:
        super().__init__(str(message or self.message))
