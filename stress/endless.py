"""How long each endless reply takes to refuse, under a 2 GB memory cap: python -m stress.endless"""

import asyncio
import resource
import time

from tests import wires
from tests.server import Server
from tests.test_faults import endless_replies, refused


async def main():
    server = Server()
    for kind in endless_replies("chat"):
        times = []
        for protocol in wires.MODELS:
            began = time.monotonic()
            await refused(server, protocol, kind)
            times.append(time.monotonic() - began)
        print(f"{kind}: {max(times):.2f} s at most")
    server.close()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
    asyncio.run(main())
