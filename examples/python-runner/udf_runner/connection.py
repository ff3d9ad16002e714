"""One connection: a thread that reads, a thread that writes, and a thread for each call of the DB."""

import contextlib
import json
import queue
import socket
import threading
from collections.abc import Callable, Mapping
from typing import BinaryIO

from .call import Call
from .errors import UdfError, failing_as, violation
from .frames import Frame, error_part, payloads_part, read_frame
from .generated import udf_protocol_generated as wire

# Serves a call, and gives the payloads of its reply.
Handler = Callable[[Call], Mapping[str, str] | None]

KEEP_ALIVE_SECONDS = 5
CLOSING_SECONDS = 5
MAX_CALLS = 1024
METADATA = ("script_name", "script_source", "call_metadata", "column_metadata")
GREETING = wire.StreamMessageT(
    serverCapabilities=wire.ServerCapabilitiesT(wire.VersionT(2, 0)),
    payloads=payloads_part(
        {
            "high_level_name": "exasol.udf",
            "high_level_version": "2.0-dev",
            "extensions": json.dumps(["end_of_data", "describe"]),
        }
    ),
)


class Connection:
    def __init__(self, transport: socket.socket, handlers: Mapping[str, Handler]) -> None:
        self.lock = threading.RLock()
        self._transport = transport
        self._handlers = handlers
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._calls: dict[int, Call] = {}
        self._metadata: dict[str, str | None] = {}
        self._last_call_id = 0
        self._last_callback_id = 0

    def serve(self) -> None:
        """Returns when the connection has ended."""
        self.send(Frame(0, GREETING))
        writer = threading.Thread(target=self._write, daemon=True)
        writer.start()
        with self._transport, self._transport.makefile("rb") as stream:
            failure = self._read(stream)
            with self.lock:
                for call in list(self._calls.values()):
                    call.end(UdfError("unavailable", "the connection has ended"))
                farewell = wire.StreamMessageT(
                    closeConnection=wire.CloseConnectionT(), error=error_part(failure)
                )
                self.send(Frame(0, farewell))
                self._outbox.put(None)
            # Closing with bytes unread would reset the connection, and the DB might miss the reason.
            with contextlib.suppress(OSError):
                self._transport.settimeout(CLOSING_SECONDS)
                while stream.read1():
                    pass
            writer.join(CLOSING_SECONDS)

    def send(self, frame: Frame) -> None:
        self._outbox.put(frame.encode())

    def open_callback(self, name: str, request: Mapping[str, str]) -> Call:
        self._last_callback_id += 2
        stream_id = self._last_callback_id
        self._calls[stream_id] = Call(self, stream_id, {})
        message = wire.StreamMessageT(openCall=wire.OpenCallT(name), payloads=payloads_part(request))
        self.send(Frame(stream_id, message))
        return self._calls[stream_id]

    def forget(self, stream_id: int) -> None:
        self._calls.pop(stream_id, None)

    def _write(self) -> None:
        # The reader notices a lost connection by itself.
        with contextlib.suppress(OSError):
            while True:
                try:
                    data = self._outbox.get(timeout=KEEP_ALIVE_SECONDS)
                except queue.Empty:
                    data = Frame(0, wire.StreamMessageT(keepAlive=wire.KeepAliveT())).encode()
                if data is None:
                    self._transport.shutdown(socket.SHUT_WR)
                    return
                self._transport.sendall(data)

    def _read(self, stream: BinaryIO) -> UdfError | None:
        """Reads to the end of the connection, and gives the fault that ended it, if any."""
        try:
            while True:
                frame = read_frame(stream)
                with self.lock:
                    self._route(frame)
                if frame.message.closeConnection:
                    return None
        except (EOFError, OSError):
            return None
        except UdfError as error:
            return error

    def _route(self, frame: Frame) -> None:
        stream_id, message = frame.stream_id, frame.message
        if message.serverCapabilities:
            raise violation("only a runner sends ServerCapabilities")
        if stream_id == 0:
            if any(
                [
                    message.openCall,
                    message.dataSchema,
                    message.dataRecordBatch,
                    message.next,
                    message.closeCall,
                ]
            ):
                raise violation("stream 0 has a part of a call")
            self._keep_metadata(frame)
        elif message.closeConnection:
            raise violation(f"stream {stream_id} has CloseConnection")
        elif message.openCall:
            self._open(message.openCall.callName or "", frame)
        elif stream_id in self._calls:
            self._deliver(frame)
        elif stream_id > (self._last_call_id if stream_id % 2 else self._last_callback_id):
            raise violation(f"stream {stream_id} was never opened")

    def _keep_metadata(self, frame: Frame) -> None:
        self._metadata |= {name: value for name, value in frame.payloads().items() if name in METADATA}

    def _open(self, name: str, frame: Frame) -> None:
        if frame.stream_id % 2 == 0 or frame.stream_id <= self._last_call_id:
            raise violation(f"the DB cannot open stream {frame.stream_id}")
        self._last_call_id = frame.stream_id
        self._keep_metadata(frame)
        call = self._calls[frame.stream_id] = Call(self, frame.stream_id, dict(self._metadata))
        self._deliver(frame)
        if name not in self._handlers:
            call.close(error=UdfError("unknown_call", f"there is no call {name!r}"))
        elif len(self._calls) > MAX_CALLS:
            call.close(error=UdfError("limit_exceeded", f"{MAX_CALLS} calls are already open"))
        elif frame.stream_id in self._calls:
            threading.Thread(target=_answer, args=(call, self._handlers[name]), daemon=True).start()

    def _deliver(self, frame: Frame) -> None:
        call = self._calls[frame.stream_id]
        try:
            call.apply(frame)
        except UdfError as error:
            call.close(error=error)


def _answer(call: Call, handler: Handler) -> None:
    try:
        with failing_as("internal", "the runner failed"):
            call.close(handler(call))
    except UdfError as error:
        call.close(error=error)
