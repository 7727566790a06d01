"""Making random histories from rules. A history is a list of calls, and its seed alone decides which."""

from random import Random


def rule(weight=1, /, **choices):
    """Make a method a step of random histories. Each argument is drawn from a list, or by a function of a `Random`."""

    def mark(method):
        method.weight, method.choices = weight, choices
        return method

    return mark


def invent(kind, seed):
    """The calls of one history. Each leaves some rules out, so that the rest meet more often."""
    random = Random(seed)
    rules = [method for name in dir(kind) if hasattr(method := getattr(kind, name), "weight")]
    weights = [method.weight * (method.weight > 4 or random.random() < 0.6) for method in rules]
    return [
        (method.__name__, arguments(method, random))
        for method in [kind.begin, *random.choices(rules, weights, k=kind.STEPS)]
    ]


def play(make, calls):
    history = make()
    for name, given in calls:
        getattr(history, name)(**given)
        history.check()
    history.finish()
    return history


def search(make, kind, seeds, *, shrink=False):
    """Yields each history once it has passed. A failure comes with its seed and its calls."""
    for seed in seeds:
        calls = invent(kind, seed)
        try:
            yield play(make, calls)
        except Exception as error:
            calls = shortest(make, calls, error) if shrink else calls
            error.add_note("\n".join([f"History {seed}:", *map(show, calls)]))
            raise


def shortest(make, calls, error):
    """Leave out each call without which the history still fails in the same way."""
    for index in reversed(range(1, len(calls))):
        fewer = calls[:index] + calls[index + 1 :]
        try:
            play(make, fewer)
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
