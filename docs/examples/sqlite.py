"""Opens a database through pageio. The arguments are the extension's path and the database's."""
import sqlite3
import sys

extension, path = sys.argv[1:]

loader = sqlite3.connect(":memory:")
loader.enable_load_extension(True)
loader.load_extension(extension)  # Once is enough for the whole process.
db = sqlite3.connect(f"file:{path}?vfs=pageio&pool=256MiB&method=worker", uri=True)

print(db.execute("SELECT count(*) FROM sqlite_schema WHERE type = 'table'").fetchone()[0], "tables")
print(db.execute("PRAGMA pageio_stats").fetchone()[0])
db.close()
