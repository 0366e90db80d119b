// The C API, in C99. docs/reference/c-api.md is its manual. Each call mirrors the C++ call that its
// comment names, and has that one's contract and thread safety. No exception leaves any of them.
#ifndef PAGEIO_PAGEIO_H
#define PAGEIO_PAGEIO_H

// NOLINTBEGIN(modernize-*): this is C.
#include <stddef.h>
#include <stdint.h>

#ifdef PAGEIO_INSTALLED_HEADER
#include <pageio/detail/installed.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

// This header's release, as 10000 * major + 100 * minor + patch.
#define PAGEIO_VERSION_NUMBER 300

// Errors. A call that can fail returns 0, one of these, or an errno with a minus sign. Those below
// 1000 are explained at pageio::Errc, in error.hpp. Later releases may have more.
enum pageio_code {
  PAGEIO_OK = 0,
  PAGEIO_INVALID_ARGUMENT = 1,
  PAGEIO_OUT_OF_RANGE = 2,
  PAGEIO_CORRUPT_PAGE = 3,
  PAGEIO_FILE_SHRANK = 4,
  PAGEIO_PARTIAL_PAGE = 5,
  PAGEIO_POOL_EXHAUSTED = 6,
  PAGEIO_CLOSED = 7,
  PAGEIO_BUSY = 8,
  PAGEIO_PAGE_HELD = 9,
  PAGEIO_ALREADY_OPEN = 10,
  PAGEIO_LOCKED = 11,
  PAGEIO_READ_ONLY = 12,
  PAGEIO_WRONG_PROCESS = 13,
  PAGEIO_NOT_A_FILE = 14,
  PAGEIO_DIRECT_IO_UNSUPPORTED = 15,
  PAGEIO_METHOD_UNAVAILABLE = 16,
  PAGEIO_WORKER_FAILED = 17,
  PAGEIO_OUT_OF_MEMORY = 18,
  PAGEIO_SYNC_FAILED = 19,
  PAGEIO_LATCHED = 20,
  PAGEIO_LOG_FAILED = 21,
  PAGEIO_CALLBACK_FAILED = 24,
  PAGEIO_FILE_GREW = 25,
  PAGEIO_PAGE_CHANGED = 26,
  PAGEIO_FILE_DELETED = 27,
  PAGEIO_CHANGES_LOST = 28,

  // These are answers and not failures, so they leave the last error's message alone.
  PAGEIO_END = 1000,     // The stream has no more pages.
  PAGEIO_ABSENT = 1001,  // The page is not in the pool.
  PAGEIO_PENDING = 1002  // The operation has not ended.
};

// The library's release, such as "0.3.0".
const char* pageio_version(void);

// What a code means. The text is static.
const char* pageio_strerror(int code);

// The whole message of this thread's last failure: where, what, and what to do. It is valid until
// the thread's next failure, and empty before its first.
const char* pageio_last_error(void);

// Options. Fill a structure with zeros, set `struct_size` to its size, and then set what you need:
// zero is always the default, and a null pointer gives all the defaults. Later releases add fields
// only at the end. A release refuses a structure that is larger than its own, unless the rest is
// zeros.

enum pageio_method {
  PAGEIO_METHOD_AUTOMATIC = 0,
  PAGEIO_METHOD_SYNC = 1,
  PAGEIO_METHOD_WORKER = 2,
  PAGEIO_METHOD_IO_URING = 3
};

// pageio::PoolOptions and pageio::IoOptions. The strings are copied.
typedef struct pageio_pool_options {
  uint64_t struct_size;
  uint64_t pool_bytes;
  uint64_t max_pool_bytes;
  uint32_t page_bytes;
  uint32_t method;
  uint32_t io_workers;
  uint32_t max_requests;
  uint32_t worker_threads;
  uint32_t background_writer;
  uint32_t prefault;
  uint32_t no_huge_pages;
  const char* worker_path;
  const char* double_write_path;
  uint64_t double_write_bytes;
  // pageio::LogHook. It makes the log durable up to `lsn`, sets `*durable` to how far it is, and
  // returns 0. Or it returns an error. If it leaves `*durable` unset, it has failed. It can run on
  // any thread, including pageio's own.
  int (*flush_log)(void* context, uint64_t lsn, uint64_t* durable);
  void* log_context;
} pageio_pool_options;

enum pageio_open_mode {
  PAGEIO_OPEN_READ_ONLY = 0,
  PAGEIO_OPEN_READ_WRITE = 1,
  PAGEIO_OPEN_CREATE = 2,
  PAGEIO_OPEN_CREATE_NEW = 3
};

enum pageio_checksum {
  PAGEIO_CHECKSUM_NONE = 0,
  PAGEIO_CHECKSUM_CRC32C = 1,
  PAGEIO_CHECKSUM_POSTGRES = 2,
  PAGEIO_CHECKSUM_POSTGRES_ANY_PAGE = 3
};

// pageio::FileOptions.
typedef struct pageio_file_options {
  uint64_t struct_size;
  uint32_t mode;
  uint32_t direct;
  uint32_t checksum;
  uint32_t checksum_offset;  // These two are for crc32c.
  uint64_t checksum_salt;
  uint64_t first_block;
  uint32_t no_reserve_space;
  uint32_t no_lock;
  uint32_t permissions;
  uint32_t change_checksum;
  uint64_t no_repair_torn_pages;
} pageio_file_options;

// For a limit below that is to be 0, since 0 itself stands for the default.
enum pageio_limit { PAGEIO_NONE = -1 };

// pageio::StreamOptions.
typedef struct pageio_stream_options {
  uint64_t struct_size;
  int32_t io_concurrency;  // Or PAGEIO_NONE.
  int32_t max_gap_bytes;   // Or PAGEIO_NONE.
  uint64_t combine_limit_bytes;
  uint32_t unordered;
  uint32_t all_needed;
} pageio_stream_options;

// pageio::CheckpointProgress. The library sets `struct_size`, since later releases may add fields.
typedef struct pageio_checkpoint_progress {
  uint64_t struct_size;
  uint64_t pages_total;
  uint64_t pages_done;
  uint64_t bytes_written;
  uint64_t files_total;
  uint64_t files_synced;
} pageio_checkpoint_progress;

// pageio::CheckpointOptions.
typedef struct pageio_checkpoint_options {
  uint64_t struct_size;
  uint64_t bytes_per_second;
  const uint64_t* up_to_lsn;
  // If it returns anything but 0, the checkpoint stops, and gives -ECANCELED unless it was done.
  int (*on_progress)(void* context, const pageio_checkpoint_progress* progress);
  void* progress_context;
} pageio_checkpoint_options;

// The structures of stats.hpp. Set `struct_size` before the call, which fills in that much. Fields
// that the library is too old to know get zeros, and so do those of another kind of handle.
typedef struct pageio_stats {
  uint64_t struct_size;
  uint64_t reads;
  uint64_t bytes_read;
  uint64_t writes;
  uint64_t bytes_written;
  uint64_t syncs;
  uint64_t retries;
  uint64_t failures;
  uint64_t hits;
  uint64_t misses;
  uint64_t evictions;
  uint64_t look_ahead_used;
  uint64_t look_ahead_wasted;
  uint64_t read_stalls;
  uint64_t write_stalls;
  uint64_t stall_nanoseconds;
  uint64_t unmarked_changes;
  uint64_t pages_repaired;
  uint64_t pages_offloaded;
  uint64_t reads_cancelled;
  uint64_t workers_running;  // These four are a pool's.
  uint64_t workers_peak;
  uint64_t workers_replaced;
  uint64_t workers_cpu_nanoseconds;
  uint64_t quiet_read_nanoseconds;  // These two are a file's.
  uint64_t bulk_depth;
} pageio_stats;

// pageio::LatencyHistogram. Below 8, `counts[n]` is for n nanoseconds. From there on it begins at
// (8 + n % 8) << (n / 8 - 1). To get an interval's, subtract an earlier one member by member.
typedef struct pageio_histogram {
  uint64_t counts[320];
  uint64_t total_nanoseconds;
} pageio_histogram;

// In nanoseconds.
uint64_t pageio_histogram_quantile(const pageio_histogram* histogram, double share);

enum pageio_io {
  PAGEIO_IO_READ = 0,
  PAGEIO_IO_WRITE = 1,
  PAGEIO_IO_SYNC = 2,
  PAGEIO_IO_RESIZE = 3
};

// It is called for each pageio::RequestInFlight. `path` is valid during that call.
typedef void pageio_request_visitor(void* context, uint32_t io, const char* path, uint64_t offset,
                                    uint64_t bytes, uint64_t age_nanoseconds);

// Handles. A call that makes one sets it to null if it fails. Each must be freed, in any order, and
// freeing null does nothing. Freeing a pool or a file that is open writes and syncs, as its
// destructor does. A null handle behaves as one that is closed. No other pointer may be null,
// unless its comment says so.
typedef struct pageio_pool pageio_pool;
typedef struct pageio_file pageio_file;
typedef struct pageio_stream pageio_stream;
typedef struct pageio_queue pageio_queue;
typedef struct pageio_operation pageio_operation;

// A pinned page. It is yours to place, so that a hit allocates nothing, and its size will never
// change. It may be moved by copying its bytes, but only one copy may be released. A call that is
// to fill it in does not release what it held, and leaves it empty if it fails. All zeros is empty.
typedef struct pageio_page {
  void* bytes;  // Null unless it is latched. Change them only under the exclusive latch.
  uint64_t size;
  uint64_t block;
  uint64_t tag;  // That of the stream's item, or 0.
  uint64_t internal[8];
} pageio_page;

// pageio::OptimisticRead. It holds nothing, so copy and drop it freely. All zeros is empty.
typedef struct pageio_look {
  const void* bytes;  // Trust nothing that you read here until it has been validated.
  uint64_t size;
  uint64_t block;
  uint64_t internal[5];
} pageio_look;

enum pageio_latch { PAGEIO_LATCH_NONE = 0, PAGEIO_LATCH_SHARED = 1, PAGEIO_LATCH_EXCLUSIVE = 2 };

// pageio::BufferPool.

int pageio_pool_open(const pageio_pool_options* options, pageio_pool** pool);
int pageio_pool_close(pageio_pool* pool);
int pageio_pool_discard(pageio_pool* pool);
void pageio_pool_free(pageio_pool* pool);

int pageio_pool_checkpoint(pageio_pool* pool, const pageio_checkpoint_options* options);
int pageio_pool_resize(pageio_pool* pool, uint64_t pool_bytes);
int pageio_pool_forget_copies(pageio_pool* pool, const char* path);
void pageio_pool_note_log_durable(pageio_pool* pool, uint64_t lsn);
// Gives UINT64_MAX if every change is durable.
int pageio_pool_oldest_dirty_lsn(pageio_pool* pool, uint64_t* lsn);
// Calls `visit` for each entry of BufferPool::lost_changes. `path` is valid during that call, which
// may release the entry.
int pageio_pool_lost_changes(pageio_pool* pool,
                             void (*visit)(void* context, uint64_t id, const char* path,
                                           uint64_t oldest_lsn),
                             void* context);
int pageio_pool_release_lost_changes(pageio_pool* pool, uint64_t id);
// The method that is really in use.
int pageio_pool_method(const pageio_pool* pool, uint32_t* method);
int pageio_pool_stats(const pageio_pool* pool, pageio_stats* stats);
int pageio_pool_latencies(const pageio_pool* pool, pageio_histogram* reads,
                          pageio_histogram* writes);
int pageio_pool_requests_in_flight(const pageio_pool* pool, pageio_request_visitor* visit,
                                   void* context);
// Calls `visit` once, with the rest of pageio::WorkerStats. Its arguments are valid during that
// call.
int pageio_pool_workers(const pageio_pool* pool,
                        void (*visit)(void* context, const int* process_ids, size_t count,
                                      const char* last_failure),
                        void* context);
// Calls `visit` for each page of BufferPool::resident_pages. `path` is valid during that call.
int pageio_pool_resident_pages(const pageio_pool* pool,
                               void (*visit)(void* context, const char* path, uint64_t block),
                               void* context);
// Each page has an entry in both arrays, which are copied. `on_end` may be null.
int pageio_pool_warm_up(pageio_pool* pool, const char* const* paths, const uint64_t* blocks,
                        size_t count, void (*on_end)(void* context, uint64_t pages), void* context);

// pageio::File. The first two are BufferPool::open_file and BufferPool::open_descriptor.

int pageio_file_open(pageio_pool* pool, const char* path, const pageio_file_options* options,
                     pageio_file** file);
int pageio_file_open_descriptor(pageio_pool* pool, int descriptor,
                                const pageio_file_options* options, pageio_file** file);
int pageio_file_close(pageio_file* file);
int pageio_file_discard(pageio_file* file);
// Calls `visit` for each block of File::torn_pages. One that was not repaired is doubtful.
int pageio_file_torn_pages(const pageio_file* file,
                           void (*visit)(void* context, uint64_t block, int was_repaired),
                           void* context);
void pageio_file_free(pageio_file* file);

uint64_t pageio_file_block_count(const pageio_file* file);
// `first_new` may be null.
int pageio_file_extend(pageio_file* file, uint64_t pages, uint64_t* first_new);
int pageio_file_grow_to(pageio_file* file, uint64_t pages);
int pageio_file_truncate(pageio_file* file, uint64_t pages);
int pageio_file_truncate_logged(pageio_file* file, uint64_t pages, uint64_t record_end);
int pageio_file_note_write(pageio_file* file, uint64_t offset, const void* bytes, size_t size);
int pageio_file_refresh(pageio_file* file, uint64_t first);
int pageio_file_write_back(pageio_file* file);
int pageio_file_flush(pageio_file* file);
int pageio_file_stats(const pageio_file* file, pageio_stats* stats);
int pageio_file_latencies(const pageio_file* file, pageio_histogram* reads,
                          pageio_histogram* writes);
int pageio_file_requests_in_flight(const pageio_file* file, pageio_request_visitor* visit,
                                   void* context);

// `started` gets the number of pages whose reads were started, and may be null. A range goes up to
// `end`, and does not include it.
int pageio_file_prefetch(pageio_file* file, const uint64_t* blocks, size_t count, size_t* started);
int pageio_file_prefetch_range(pageio_file* file, uint64_t first, uint64_t end, size_t* started);

// These pin a page, and then wait for the latch that is asked for. try_pin waits for no read, and
// gives PAGEIO_ABSENT instead. overwrite gives the page zeroed, dirty and latched exclusively.
int pageio_file_pin(pageio_file* file, uint64_t block, uint32_t latch, pageio_page* page);
int pageio_file_try_pin(pageio_file* file, uint64_t block, uint32_t latch, pageio_page* page);
int pageio_file_overwrite(pageio_file* file, uint64_t block, pageio_page* page);

// pageio::Pin, pageio::ReadGuard and pageio::WriteGuard.

// Gives up the page's latch, and then waits for the one that is asked for, unless that is the same.
// From exclusive to shared, it is WriteGuard::downgrade. The page stays pinned, even after a
// failure.
int pageio_page_latch(pageio_page* page, uint32_t latch);
// Leaves it empty. It may be empty already.
void pageio_page_release(pageio_page* page);

// These give PAGEIO_INVALID_ARGUMENT unless the page is latched exclusively.
int pageio_page_mark_dirty(pageio_page* page);
int pageio_page_mark_logged(pageio_page* page, uint64_t lsn);  // WriteGuard::mark_dirty(lsn).
int pageio_page_mark_imaged(pageio_page* page, uint64_t record_end);
int pageio_page_needs_image(pageio_page* page, int* needs_image);
int pageio_page_mark_dead(pageio_page* page);
int pageio_page_mark_dead_logged(pageio_page* page, uint64_t record_end);
int pageio_page_abandon(pageio_page* page);  // Success leaves it empty.

// pageio::OptimisticRead. PAGEIO_PAGE_CHANGED and PAGEIO_LATCHED are usual answers here, and leave
// the last error's message alone.

// File::read_optimistic, with IfLatched::wait unless `waits` is 0.
int pageio_file_look(pageio_file* file, uint64_t block, int waits, pageio_look* look);
// `downgrade_to_optimistic`, for a page that is latched. Success leaves the page empty.
int pageio_page_downgrade_to_look(pageio_page* page, pageio_look* look);
// Gives 0 or PAGEIO_PAGE_CHANGED.
int pageio_look_validate(const pageio_look* look);
// `read` or `write`; or if `waits` is 0, `try_read` or `try_write`.
int pageio_look_latch(const pageio_look* look, uint32_t latch, int waits, pageio_page* page);

// pageio::ReadStream. The first three are File::stream.

int pageio_stream_open_range(pageio_file* file, uint64_t first, uint64_t end,
                             const pageio_stream_options* options, pageio_stream** stream);
// The list is copied.
int pageio_stream_open_list(pageio_file* file, const uint64_t* blocks, size_t count,
                            const pageio_stream_options* options, pageio_stream** stream);
// `next` sets the block, and the tag if it likes, and returns 0. Or it returns PAGEIO_END, or an
// error, which the stream gives in its turn. If it returns 0 and leaves the block unset, it has
// failed.
int pageio_stream_open_callback(pageio_file* file,
                                int (*next)(void* context, uint64_t* block, uint64_t* tag),
                                void* context, const pageio_stream_options* options,
                                pageio_stream** stream);
// Gives the next page, or PAGEIO_END. A failure does not end the stream.
int pageio_stream_next(pageio_stream* stream, uint32_t latch, pageio_page* page);
int pageio_stream_stats(const pageio_stream* stream, pageio_stats* stats);
void pageio_stream_reset(pageio_stream* stream);
void pageio_stream_free(pageio_stream* stream);

// pageio::CompletionQueue and pageio::Pending.

int pageio_queue_open(pageio_queue** queue);
void pageio_queue_free(pageio_queue* queue);
int pageio_queue_descriptor(const pageio_queue* queue);
size_t pageio_queue_ready(pageio_queue* queue, uint64_t* tags, size_t room);

// These fail only for a bad argument or for want of memory. Other failures are collected.
int pageio_start_pin(pageio_queue* queue, pageio_file* file, uint64_t block, uint32_t latch,
                     uint64_t tag, pageio_operation** operation);
// It gives up the page's latch, and takes over its pin. Unless an argument is bad, that leaves the
// page empty.
int pageio_start_latch(pageio_queue* queue, pageio_page* page, uint32_t latch, uint64_t tag,
                       pageio_operation** operation);
int pageio_start_next(pageio_queue* queue, pageio_stream* stream, uint64_t tag,
                      pageio_operation** operation);
int pageio_start_flush(pageio_queue* queue, pageio_file* file, uint64_t tag,
                       pageio_operation** operation);
int pageio_start_checkpoint(pageio_queue* queue, pageio_pool* pool,
                            const pageio_checkpoint_options* options, uint64_t tag,
                            pageio_operation** operation);

// Gives PAGEIO_PENDING, or once what the blocking call would give. `page` may be null for a flush
// or a checkpoint.
int pageio_operation_collect(pageio_operation* operation, pageio_page* page);
// The whole message of the failure that was collected, on whichever thread. It is empty if there
// was none, and valid until the operation is collected again or freed.
const char* pageio_operation_error(const pageio_operation* operation);
// It cancels an operation that has not ended.
void pageio_operation_free(pageio_operation* operation);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*)

#endif
