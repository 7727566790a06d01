"""Making random histories from rules. A history is a list of calls, and its seed alone decides which."""

from collections import Counter
from random import Random


def rule(weight=1, /, **choices):
    """Make a method a step of random histories. Each argument is drawn from a list, or by a function of a `Random`."""

    def mark(method):
        method.weight, method.choices = weight, choices
        return method

    return mark


def event(weight=1, /, **choices):
    """A rule for what nobody can refuse. Any other is accepted only when it adds to its history's `accepted`."""

    def mark(method):
        method.always_happens = True
        return rule(weight, **choices)(method)

    return mark


def rules_of(kind):
    return {name: method for name in dir(kind) if hasattr(method := getattr(kind, name), "weight")}


class Tally:
    """What a search has played."""

    def __init__(self, kind):
        self.histories = self.steps = 0
        self.by_rule, self.requests = dict.fromkeys(rules_of(kind), 0), Counter()

    def __str__(self):
        never = ", ".join(name for name, times in self.by_rule.items() if not times)
        return (
            f"{self.histories} histories passed; {self.steps} steps played, {sum(self.by_rule.values())} accepted. "
            + (f"Never accepted: {never}." if never else f"All {len(self.by_rule)} rules were accepted.")
        )


def invent(history, seed):
    """Calls that are all drawn beforehand. Each history leaves some rules out, so that the rest meet more often."""
    kind, random = type(history), Random(seed)
    rules = list(rules_of(kind).values())
    weights = [method.weight * (method.weight > 4 or random.random() < 0.6) for method in rules]
    return [
        (method.__name__, arguments(method, random))
        for method in [kind.begin, *random.choices(rules, weights, k=kind.STEPS)]
    ]


def play(history, calls, tally):
    for name, given in calls:
        method, before = getattr(history, name), history.accepted.total()
        method(**given)
        if name != "begin":
            tally.steps += 1
            tally.by_rule[name] += hasattr(method, "always_happens") or history.accepted.total() > before
        history.check()
    history.finish()
    tally.histories += 1
    tally.requests += history.accepted


def search(make, choose, seeds, tally=None, *, shrink=False):
    """`choose(history, seed)` gives the calls. A failure comes with its seed and the calls that led to it."""
    for seed in seeds:
        history, calls = make(), []
        try:
            play(history, _noting(choose(history, seed), calls), tally or Tally(type(history)))
        except Exception as error:
            calls = shortest(make, calls, error) if shrink else calls
            error.add_note("\n".join([f"History {seed}:", *map(show, calls)]))
            raise


def _noting(calls, noted):
    for call in calls:
        noted.append(call)
        yield call


def shortest(make, calls, error):
    """Leave out each call without which the history still fails in the same way."""
    for index in reversed(range(1, len(calls))):
        fewer = calls[:index] + calls[index + 1 :]
        history = make()
        try:
            play(history, fewer, Tally(type(history)))
        except Exception as other:
            if str(other)[:12] == str(error)[:12]:
                calls = fewer
    return calls


def show(call):
    name, given = call
    return f"history.{name}({', '.join(f'{key}={value!r}' for key, value in given.items())})"


def arguments(method, random):
    return {
        name: one(random) if callable(one) else random.choice(one) for name, one in method.choices.items()
    }
