"""Random changes and faults at once, chosen by a seed. `--seeds` and `--rounds` extend the run."""

import json

import pytest
from campaign.rounds import Campaign


@pytest.mark.slow
def test_every_invariant_holds_through_faults(seed, pytestconfig):
    with Campaign.started(seed) as campaign:
        for number in range(1, pytestconfig.getoption("rounds") + 1):
            figures = campaign.run_round(number)
            if path := pytestconfig.getoption("figures"):
                with open(path, "a") as file:
                    print(json.dumps({"seed": seed, "round": number, **figures}), file=file)
