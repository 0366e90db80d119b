// Descriptors that could not be closed without harming the host.
//
// Closing any descriptor of a file drops every POSIX lock (F_SETLK, lockf) that the process has on
// that file. So while a file has a byte-range lock, its descriptor is kept, as SQLite keeps its
// own. The kernel does not reveal whose locks lie behind the first, so anybody's lock counts. The
// next opening of the file uses that descriptor again, and later closings see if it can go.
#pragma once

namespace pageio::os {

// Thread-safe. The descriptors are owned ones, as in fork.hpp.

void close_or_keep(int descriptor) noexcept;

// One of the file at `path` whose access mode and sync flags are `kind`, or -1.
int take_kept_descriptor(const char* path, int kind) noexcept;

// Closes those whose files have no lock any more.
void close_kept_descriptors() noexcept;

}  // namespace pageio::os
