"""Loads the shared library as a plug-in, and drives it from ctypes with no header.

The argument is the library's path. Each structure is declared only as far as it is used, as that of an
earlier release would be.
"""
import ctypes as c
import errno
import os
import sys
import tempfile

END = 1000
SHARED = 1
WORKER = 2
CREATE = 2
u32, u64 = c.c_uint32, c.c_uint64


class PoolOptions(c.Structure):
    _fields_ = [("struct_size", u64), ("pool_bytes", u64), ("max_pool_bytes", u64),
                ("page_bytes", u32), ("method", u32)]


class FileOptions(c.Structure):
    _fields_ = [("struct_size", u64), ("mode", u32), ("direct", u32)]


class Page(c.Structure):
    _fields_ = [("bytes", c.c_void_p), ("size", u64), ("block", u64), ("tag", u64),
                ("internal", u64 * 8)]


class Stats(c.Structure):
    _fields_ = [("struct_size", u64), ("reads", u64), ("bytes_read", u64)]


def sized(structure, **fields):
    return structure(c.sizeof(structure), **fields)


def check(code):
    assert code == 0, library.pageio_last_error()


def open_file():
    file = c.c_void_p()
    options = sized(FileOptions, mode=CREATE)
    check(library.pageio_file_open(pool, b"table", c.byref(options), c.byref(file)))
    return file


# The worker must be found although the library's name is relative, and the directory changes.
os.chdir(os.path.dirname(sys.argv[1]))
library = c.CDLL("./" + os.path.basename(sys.argv[1]))
library.pageio_last_error.restype = c.c_char_p
folder = tempfile.TemporaryDirectory()
os.chdir(folder.name)

pool = c.c_void_p()
code = library.pageio_pool_open(c.byref(sized(PoolOptions, page_bytes=5000)), c.byref(pool))
assert code == 1 and b"5000" in library.pageio_last_error() and not pool
options = sized(PoolOptions, page_bytes=4096, method=WORKER)
check(library.pageio_pool_open(c.byref(options), c.byref(pool)))

page = Page()
file = open_file()
check(library.pageio_file_grow_to(file, u64(50)))
for block in range(50):
    check(library.pageio_file_overwrite(file, u64(block), c.byref(page)))
    c.memset(page.bytes, block, page.size)
    library.pageio_page_release(c.byref(page))
check(library.pageio_file_close(file))
library.pageio_file_free(file)
with open("table", "rb") as stored:
    assert stored.read() == b"".join(bytes([block]) * 4096 for block in range(50))

supply = iter([7, 42, None, 3])


@c.CFUNCTYPE(c.c_int, c.c_void_p, c.POINTER(u64), c.POINTER(u64))
def next_block(_context, block, _tag):
    number = next(supply, END)
    if number is None:
        return -errno.EIO
    block[0] = number
    return END if number == END else 0


file = open_file()
stream = c.c_void_p()
check(library.pageio_stream_open_callback(file, next_block, None, None, c.byref(stream)))
results = []
while (code := library.pageio_stream_next(stream, SHARED, c.byref(page))) != END:
    results.append(code or c.string_at(page.bytes, page.size)[-1])
    library.pageio_page_release(c.byref(page))
assert results == [7, 42, -errno.EIO, 3], results

stats = sized(Stats)
check(library.pageio_file_stats(file, c.byref(stats)))
assert stats.bytes_read == 3 * 4096
check(library.pageio_pool_close(pool))
library.pageio_pool_free(pool)
library.pageio_stream_free(stream)
library.pageio_file_free(file)
folder.cleanup()
