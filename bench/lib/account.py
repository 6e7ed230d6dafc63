"""account.py REPORT COMMAND...

Runs a command, waits for every process that it starts, detached ones too, and writes what the kernel charged them.
It is Python because Node can neither adopt orphans nor read a child's resource usage.
"""

import ctypes
import json
import os
import sys
import time

PR_SET_CHILD_SUBREAPER = 36

report, *command = sys.argv[1:]
if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
    sys.exit("account.py: this system does not let a process adopt orphans")

bill = {"startedAt": time.time() * 1000, "cpuMs": 0, "peakMb": 0, "detached": 0}
first = os.posix_spawn(command[0], command, os.environ)
while True:
    try:
        pid, status, usage = os.wait4(-1, 0)
    except ChildProcessError:
        break
    bill["cpuMs"] += (usage.ru_utime + usage.ru_stime) * 1000
    # As if every process had its peak at the same moment, and shared no page with another.
    bill["peakMb"] += usage.ru_maxrss * 1024 / 1e6
    if pid == first:
        bill["wallMs"] = time.time() * 1000 - bill["startedAt"]
        exit_code = os.waitstatus_to_exitcode(status)
    else:
        bill["detached"] += 1

with open(report, "w") as file:
    json.dump(bill, file)
sys.exit(exit_code)
