// Marks what a shared library exports. Whatever is in pageio::detail is no part of the API.
#pragma once

#define PAGEIO_API [[gnu::visibility("default")]]
