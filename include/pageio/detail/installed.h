// Tells a static library where its tree is, and so its pageio-worker. It is no part of the API. The
// tree's CMake and pkg-config files give the path of this header, wherever the tree has been moved.
#pragma once

// NOLINTNEXTLINE(misc-definitions-in-headers)
__attribute__((weak, visibility("hidden"))) const char* pageio_detail_header =
    PAGEIO_INSTALLED_HEADER;
