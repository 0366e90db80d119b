// Everything that an engine needs to use a buffer pool and spill tapes.
#pragma once

#include <pageio/buffer_pool.hpp>
#include <pageio/checkpoint.hpp>
#include <pageio/checksum.hpp>
#include <pageio/completion_queue.hpp>
#include <pageio/file.hpp>
#include <pageio/io_options.hpp>
#include <pageio/optimistic_read.hpp>
#include <pageio/page.hpp>
#include <pageio/read_stream.hpp>
#include <pageio/result.hpp>
#include <pageio/stats.hpp>
#include <pageio/tape.hpp>
