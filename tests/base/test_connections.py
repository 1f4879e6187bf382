import asyncio

from qualify.base.http import http_client


def test_requests_in_flight_get_a_connection_each_and_later_ones_reuse_them():
    connections = []

    async def serve(reader, writer):
        connections.append(writer)
        while line := await reader.readline():
            if line == b"\r\n":
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi")
        writer.close()

    async def scene():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server, http_client() as client:
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            replies = [await asyncio.gather(*(client.get(url) for _ in range(at_once))) for at_once in (3, 1, 3)]
        await asyncio.gather(*(each.wait_closed() for each in connections))
        return [reply.text for group in replies for reply in group]

    assert (asyncio.run(scene()), len(connections)) == (["hi"] * 7, 3)
