"""Runs a command on so many cores, and then prints its peak memory in MB: `pinned.py CORES ...`.

Linux starts a process's peak at the size of its parent, so the parent must be as small as this one.
"""

import os
import resource
import subprocess
import sys

if __name__ == "__main__":
    cores, *command = sys.argv[1:]
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-int(cores) :])
    status = subprocess.call(command)
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
    sys.exit(status)
