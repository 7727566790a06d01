from pathlib import Path

from subscriptions.models import Subscription


def test_the_manual_draws_the_state_machine_of_the_code():
    transitions = Subscription._meta.get_field("status").get_all_transitions(Subscription)
    arrows = sorted(f"    {each.source} --> {each.target}: {each.name}\n" for each in transitions)
    diagram = f"```mermaid\nstateDiagram-v2\n{''.join(arrows)}```"
    assert diagram in Path("docs/reference/rules.md").read_text("utf-8"), (
        f"Put this in docs/reference/rules.md:\n{diagram}"
    )
