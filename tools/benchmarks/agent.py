"""Runs on a host of the lab and executes the calls that Host.call sends, so that no measurement
includes the time to enter the host.
"""

import json
import sys
import threading

from benchmarks import engine, processes, relay


def handle_call(number: int, name: str, arguments: list[object], lock: threading.Lock) -> None:
    module, function = name.split(".")
    modules = {"engine": engine, "processes": processes, "relay": relay}
    try:
        reply = [number, getattr(modules[module], function)(*arguments), None]
    except Exception as error:
        reply = [number, None, str(error)]
    with lock:
        print(json.dumps(reply), flush=True)


def main() -> None:
    lock = threading.Lock()
    for line in sys.stdin:
        threading.Thread(target=handle_call, args=(*json.loads(line), lock), daemon=True).start()


if __name__ == "__main__":
    main()
