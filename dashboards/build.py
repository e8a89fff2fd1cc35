"""Writes the dashboards' JSON beside this file. deploy/render calls it."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

import agents
import overview
import workload

for module in (overview, workload, agents):
    board = json.loads(JSONEncoder().encode(module.build().build()))
    # Links to a single panel need an ID, which the SDK leaves out.
    for number, panel in enumerate(board["panels"], start=1):
        panel["id"] = number
    Path(__file__).with_name(f"{module.__name__}.json").write_text(json.dumps(board, indent=2, sort_keys=True) + "\n")
