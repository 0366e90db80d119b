// Linked into SQLite's test programs as SQLITE_EXTRA_INIT, so it runs in every process that they
// start, and again after each sqlite3_shutdown. The environment tells it what to do:
//
//   SUITE_EXTENSION  An extension to load, if any.
//   SUITE_VFS        The VFS to make the default. Without it, nothing is changed.
//   SUITE_READS      A file to which each process adds a line as it exits, with the number of its
//                    reads that went through a pool, and the number that went to the stock VFS.
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// One open file's methods, with xClose replaced.
typedef struct {
  sqlite3_io_methods methods;
  const sqlite3_io_methods* original;
} CountingMethods;

static const int join_a_pool_at_once = 0x70676970;  // As in sqlite/sqlite.hpp.

static int (*original_open)(sqlite3_vfs*, const char*, sqlite3_file*, int, int*);
static atomic_llong pool_reads;
static atomic_llong stock_reads;

static void fail(const char* what, const char* why) {
  (void)fprintf(stderr, "%s: %s\n", what, why);
  _Exit(EXIT_FAILURE);
}

static long long number_after(const char* key, const char* json) {
  const char* found = strstr(json, key);
  const char* colon = found ? strchr(found, ':') : NULL;
  if (!colon) fail(key, "pageio_stats does not give it");
  return strtoll(colon + 1, NULL, 10);
}

static int count_and_close(sqlite3_file* file) {
  CountingMethods* counting = (CountingMethods*)file->pMethods;
  file->pMethods = counting->original;
  free(counting);
  char* pragma[] = {NULL, "pageio_stats", NULL, NULL};
  if (file->pMethods->xFileControl(file, SQLITE_FCNTL_PRAGMA, pragma) == SQLITE_OK && pragma[0]) {
    pool_reads += number_after("\"pool_reads\"", pragma[0]);
    stock_reads += number_after("\"stock_reads\"", pragma[0]);
  }
  sqlite3_free(pragma[0]);
  return file->pMethods->xClose(file);
}

static int open_counted(sqlite3_vfs* vfs, const char* name, sqlite3_file* file, int flags,
                        int* out_flags) {
  const int code = original_open(vfs, name, file, flags, out_flags);
  if (code != SQLITE_OK || !(flags & SQLITE_OPEN_MAIN_DB)) return code;
  // The tests' databases are small and warm, so they would hardly ever get a pool.
  file->pMethods->xFileControl(file, join_a_pool_at_once, NULL);
  // Not from SQLite's allocator, whose calls the tests count and spoil.
  CountingMethods* counting = malloc(sizeof *counting);
  if (!counting) fail(name, "out of memory");
  *counting = (CountingMethods){*file->pMethods, file->pMethods};
  counting->methods.xClose = count_and_close;
  file->pMethods = &counting->methods;
  return code;
}

static void write_counts(void) {
  const char* path = getenv("SUITE_READS");
  FILE* file = path ? fopen(path, "a") : NULL;
  if (!file) return;
  (void)fprintf(file, "%lld %lld\n", (long long)pool_reads, (long long)stock_reads);
  (void)fclose(file);
}

static int load(const char* extension) {
  sqlite3* db = NULL;
  int code = sqlite3_open(":memory:", &db);
  if (code == SQLITE_OK) code = sqlite3_enable_load_extension(db, 1);
  if (code == SQLITE_OK) code = sqlite3_load_extension(db, extension, NULL, NULL);
  sqlite3_close(db);
  return code;
}

int choose_default_vfs(const char* unused) {
  (void)unused;
  static sqlite3_vfs* chosen;
  const char* name = getenv("SUITE_VFS");
  const char* extension = getenv("SUITE_EXTENSION");
  if (!name) return SQLITE_OK;
  // Each time, since a shutdown removes its hook. Some tests make a later start run out of memory.
  if (extension && load(extension) != SQLITE_OK) {
    if (chosen) return SQLITE_NOMEM;
    fail(extension, "it cannot be loaded");
  }
  if (!chosen) {
    chosen = sqlite3_vfs_find(name);
    if (!chosen) fail(name, "there is no such VFS");
    if (extension) {
      original_open = chosen->xOpen;
      chosen->xOpen = open_counted;
      (void)atexit(write_counts);
    }
  }
  return sqlite3_vfs_register(chosen, 1);
}
