"""Notes each call in the file that MOCK_TORCH_LOG names, and writes a trace with no kernel."""

import enum
import json
import os
from typing import List, Set


class ProfilerActivity(enum.Enum):
    CPU = 0
    CUDA = 1


def supported_activities() -> Set[ProfilerActivity]:
    return {ProfilerActivity.CPU} if os.environ.get("MOCK_TORCH_NO_GPU") else set(ProfilerActivity)


def note(call: str) -> None:
    with open(os.environ["MOCK_TORCH_LOG"], "a") as log:
        print(call, file=log)


class profile:
    def __init__(self, activities: List[ProfilerActivity]) -> None:
        assert ProfilerActivity.CUDA in activities

    def __enter__(self) -> None:
        note("start")

    def __exit__(self, *error: object) -> None:
        note("stop")

    def toggle_collection_dynamic(self, enable: bool, activities: List[ProfilerActivity]) -> None:
        assert activities == [ProfilerActivity.CUDA]
        note("resume" if enable else "pause")

    def export_chrome_trace(self, path: str) -> None:
        note("export")
        with open(path, "w") as trace:
            json.dump({"schemaVersion": 1, "traceEvents": []}, trace)
