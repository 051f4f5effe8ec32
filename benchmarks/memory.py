"""This process's peak memory."""

import re
from pathlib import Path


def peak_megabytes():
    """On Linux. `getrusage` would give the parent's peak, if that was higher."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6
