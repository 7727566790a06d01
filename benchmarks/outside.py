"""The mail server, the product's endpoint and the gateway's caller, in a process whose CPU is not counted.

It prints its three ports. It does as little as it can, since it shares the machine with what is measured.
"""

import asyncio
import hmac
import json
import re
from asyncio import StreamReader, StreamWriter
from collections import Counter
from contextlib import suppress

SECRET = b"for-benchmarks-only"
LOOPBACK = "127.0.0.1"
CALLBACKS_AT_ONCE = 4


counts = Counter[str]()
charges = asyncio.Queue[tuple[int, str]]()


async def take_mail(reader: StreamReader, writer: StreamWriter) -> None:
    counts["mail connections"] += 1
    writer.write(b"220 localhost\r\n")
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while (command := (await reader.readuntil())[:4].upper()) != b"QUIT":
            if command == b"DATA":
                writer.write(b"354 Go on\r\n")
                counts["PDFs"] += (await reader.readuntil(b"\r\n.\r\n")).count(b"application/pdf")
                counts["letters"] += 1
            writer.write(b"250 OK\r\n")
        writer.write(b"221 Bye\r\n")
    writer.close()


async def take_requests(reader: StreamReader, writer: StreamWriter) -> None:
    """A POST to /SECONDS is an event, answered after that long. A GET takes the counts since the last one."""
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while found := re.match(
            rb"POST /([\d.]+) .*?Content-Length: (\d+)", await reader.readuntil(b"\r\n\r\n"), re.S
        ):
            await reader.readexactly(int(found[2]))
            if seconds := float(found[1]):
                await asyncio.sleep(seconds)
            counts["events"] += 1
            writer.write(
                b"HTTP/1.1 200 OK\r\nDate: Mon, 01 Mar 2027 09:00:00 GMT\r\nContent-Type: text/plain\r\n"
                b"Content-Length: 2\r\n\r\nok"
            )
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(counts).encode())
        counts.clear()
    writer.close()


async def hear_of_charges(reader: StreamReader, writer: StreamWriter) -> None:
    """Each line has the web server's port and an order's key."""
    async for line in reader:
        port, key = line.decode().split()
        charges.put_nowait((int(port), key))


async def call_back() -> None:
    """Over a new connection each time, as gateways and reverse proxies do."""
    while True:
        port, key = await charges.get()
        body = f"InvoiceId={key}&TransactionId={key}&Amount=990.00&Currency=RUB&Status=Completed&CardLastFour=0004"
        reader, writer = await asyncio.open_connection(LOOPBACK, port)
        writer.write(
            f"POST /callbacks/benchmark HTTP/1.0\r\nHost: testserver\r\nContent-Length: {len(body)}\r\n"
            f"Content-Type: application/x-www-form-urlencoded\r\n"
            f"Signature: {sign(body.encode())}\r\n\r\n{body}".encode()
        )
        counts["callbacks" if (await reader.read())[9:12] == b"200" else "refused callbacks"] += 1
        writer.close()


def sign(body: bytes) -> str:
    return hmac.digest(SECRET, body, "sha256").hex()


async def main() -> None:
    servers = [
        await asyncio.start_server(serve, LOOPBACK, 0, limit=2**24)
        for serve in (take_mail, take_requests, hear_of_charges)
    ]
    print(*(server.sockets[0].getsockname()[1] for server in servers), flush=True)
    await asyncio.gather(*(call_back() for _ in range(CALLBACKS_AT_ONCE)))


if __name__ == "__main__":
    asyncio.run(main())
