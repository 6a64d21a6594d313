"""Runs a state machine, seeded, on one of the stores."""

import hypothesis
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test


def explore(machine, server=None, examples=10, seed=2025):
    """Without a Postgres server, it runs on SQLite."""

    @hypothesis.seed(seed)
    def new_machine():
        return machine(lambda resources: resources.enter_context(server.database()) if server else "sqlite")

    budget = settings(
        max_examples=examples,
        stateful_step_count=15,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        # Shrinking a failure takes five minutes, and fifteen steps can be read as they are.
        phases=[Phase.generate],
    )
    run_state_machine_as_test(new_machine, settings=budget)
