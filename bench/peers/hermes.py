"""Hermes Agent's own delegate_task. Takes and prints what fan-out.js describes."""

import contextlib
import json
import sys

base_url, tasks_file = sys.argv[1:]
with open(tasks_file) as file:
    tasks = json.load(file)["tasks"]

# It prints its progress, and stdout is for the answers.
with contextlib.redirect_stdout(sys.stderr):
    from run_agent import AIAgent
    from tools.delegate_tool import delegate_task

    parent = AIAgent(
        base_url=base_url,
        api_key="not-a-real-key",
        provider="custom",
        model="scripted",
        enabled_toolsets=["file", "delegation"],
        quiet_mode=True,
        skip_context_files=True,
        skip_memory=True,
    )
    outcome = json.loads(delegate_task(tasks=tasks, parent_agent=parent))

print(json.dumps([result["summary"] for result in outcome["results"]]))
