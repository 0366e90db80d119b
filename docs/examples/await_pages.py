"""Awaits the pages that count.c wrote, all at once, from asyncio.

usage: await_pages.py LIBRARY HEADER FILE
"""
import asyncio
import contextlib
import itertools
import os
import subprocess
import sys
from collections.abc import AsyncIterator

import cffi

library, header, path = sys.argv[1:]
ffi = cffi.FFI()
# cffi has no preprocessor of its own.
ffi.cdef(subprocess.check_output(["cc", "-E", "-P", "-std=c99", header], text=True))
lib = ffi.dlopen(library)


def check(code: int) -> None:
    if code != lib.PAGEIO_OK:
        raise OSError(os.fsdecode(ffi.string(lib.pageio_last_error())))


class Queue:
    """A completion queue on the running loop."""

    def __init__(self) -> None:
        made = ffi.new("pageio_queue**")
        check(lib.pageio_queue_open(made))
        self._queue = made[0]
        self._tags = itertools.count()
        self._due: dict[int, asyncio.Event] = {}
        asyncio.get_running_loop().add_reader(lib.pageio_queue_descriptor(self._queue), self._wake)

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(lib.pageio_queue_descriptor(self._queue))
        lib.pageio_queue_free(self._queue)

    def _wake(self) -> None:
        tags = ffi.new("uint64_t[64]")
        for tag in tags[0:lib.pageio_queue_ready(self._queue, tags, len(tags))]:
            self._due[tag].set()

    @contextlib.asynccontextmanager
    async def read(self, file: cffi.FFI.CData, block: int) -> AsyncIterator[memoryview]:
        """Holds the page's shared latch. The bytes must not be used after the block has ended."""
        tag, operation, page = next(self._tags), ffi.new("pageio_operation**"), ffi.new("pageio_page*")
        check(lib.pageio_start_pin(self._queue, file, block, lib.PAGEIO_LATCH_SHARED, tag, operation))
        due = self._due[tag] = asyncio.Event()
        try:
            while (code := lib.pageio_operation_collect(operation[0], page)) == lib.PAGEIO_PENDING:
                await due.wait()
                due.clear()
            check(code)
            yield memoryview(ffi.buffer(page.bytes, page.size)).toreadonly()
        finally:  # If the task was cancelled, this cancels the operation.
            lib.pageio_page_release(page)
            lib.pageio_operation_free(operation[0])
            del self._due[tag]


async def sum_of_pages(file: cffi.FFI.CData) -> int:
    with contextlib.closing(Queue()) as queue:
        async def value_of(block: int) -> int:
            async with queue.read(file, block) as page:
                return page[100]

        return sum(await asyncio.gather(*map(value_of, range(lib.pageio_file_block_count(file)))))


def main() -> None:
    pool, file = ffi.new("pageio_pool**"), ffi.new("pageio_file**")
    options = ffi.new("pageio_file_options*", {"struct_size": ffi.sizeof("pageio_file_options"),
                                               "checksum": lib.PAGEIO_CHECKSUM_CRC32C})
    try:
        check(lib.pageio_pool_open(ffi.NULL, pool))
        check(lib.pageio_file_open(pool[0], os.fsencode(path), options, file))
        print("sum", asyncio.run(sum_of_pages(file[0])))
    except OSError as error:
        sys.exit(str(error))
    finally:
        lib.pageio_file_free(file[0])
        lib.pageio_pool_free(pool[0])


main()
