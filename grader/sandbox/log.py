"""Keeps the head and tail of a stream of any length."""


class BoundedLog:
    def __init__(self, limit: int) -> None:
        self._half = max(limit // 2, 1)
        self._head = self._tail = b""
        self._total = 0
        self.sealed = False
        """Whether further data is dropped, uncounted."""

    def add(self, data: bytes) -> None:
        if self.sealed:
            return
        room = self._half - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-self._half :]
        self._total += len(data)

    def text(self) -> str:
        cut = self._total - len(self._head) - len(self._tail)
        gap = f"\n[... {cut} bytes left out ...]\n".encode() if cut else b""
        return (self._head + gap + self._tail).decode(errors="replace")
