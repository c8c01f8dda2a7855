#include "machine/host/sqlite/database.h"

#include <fcntl.h>
#include <sqlite3.h>

#include <functional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/fd.h"

namespace uc::sqlite {
namespace {

absl::Status LastError(sqlite3* connection) {
  const int code = sqlite3_errcode(connection);
  const char* message = sqlite3_errmsg(connection);
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) return absl::DataLossError(message);
  return code == SQLITE_FULL ? absl::ResourceExhaustedError(message) : absl::InternalError(message);
}

std::string Column(sqlite3_stmt* row, int index) {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(row, index));
  return bytes == nullptr ? "" : std::string(bytes, sqlite3_column_bytes(row, index));
}

}  // namespace

// Values are always bound as blobs, and are never part of the SQL.
absl::Status Database::Execute(const std::string& sql, const std::vector<absl::string_view>& values,
                               const std::function<void(sqlite3_stmt*)>& on_row) const {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr &&
      sqlite3_prepare_v2(connection_, sql.c_str(), -1, &statement, nullptr) != SQLITE_OK) {
    return LastError(connection_);
  }
  int index = 0;
  for (const absl::string_view value : values) {
    sqlite3_bind_blob64(statement, ++index, value.data(), value.size(), SQLITE_STATIC);
  }
  int result = 0;
  while ((result = sqlite3_step(statement)) == SQLITE_ROW) {
    if (on_row) on_row(statement);
  }
  absl::Status status = result == SQLITE_DONE ? absl::OkStatus() : LastError(connection_);
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
  return status;
}

absl::Status Database::Write(const Changes& changes, bool replace) {
  UC_RETURN_IF_ERROR(Execute("BEGIN IMMEDIATE"));
  if (replace) UC_RETURN_IF_ERROR(Execute("DELETE FROM entries"));
  for (const auto& [key, value] : changes) {
    UC_RETURN_IF_ERROR(value ? Execute("REPLACE INTO entries VALUES (?, ?)", {key, *value})
                             : Execute("DELETE FROM entries WHERE key = ?", {key}));
  }
  return Execute("COMMIT");
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& path,
                                                         Durability durability) {
  // SQLite would create the file readable by all, so the file is created here first. SQLite gives
  // its side files the same mode.
  if (path != ":memory:" && !Fd(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)).valid()) {
    return ErrnoError(path);
  }
  sqlite3* connection = nullptr;
  const int result = sqlite3_open(path.c_str(), &connection);
  std::unique_ptr<Database> database(new Database(path, connection));
  UC_RETURN_IF_ERROR(
      Annotate(result == SQLITE_OK ? database->Prepare(durability) : LastError(connection), path));
  return database;
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

absl::Status Database::Prepare(Durability durability) {
  const absl::MutexLock lock(&mutex_);
  int format = 0;
  UC_RETURN_IF_ERROR(Execute("PRAGMA user_version", {},
                             [&](sqlite3_stmt* row) { format = sqlite3_column_int(row, 0); }));
  if (format > kFormat) {
    return absl::FailedPreconditionError(absl::StrCat(
        "written in format ", format, " by a newer ucd; this one reads up to format ", kFormat));
  }
  UC_RETURN_IF_ERROR(Execute("PRAGMA journal_mode = WAL"));
  UC_RETURN_IF_ERROR(Execute(durability == Durability::kFull ? "PRAGMA synchronous = FULL"
                                                             : "PRAGMA synchronous = NORMAL"));
  if (format == kFormat) return absl::OkStatus();
  UC_RETURN_IF_ERROR(
      Execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB)"));
  return Execute(absl::StrCat("PRAGMA user_version = ", kFormat));
}

absl::StatusOr<std::map<std::string, std::string>> Database::List(const std::string& prefix) const {
  std::map<std::string, std::string> entries;
  const absl::MutexLock lock(&mutex_);
  // Keys are text, and no text holds the byte 0xff.
  UC_RETURN_IF_ERROR(
      Annotate(Execute("SELECT key, value FROM entries WHERE key >= ? AND key < ?",
                       {prefix, prefix + "\xff"},
                       [&](sqlite3_stmt* row) { entries.emplace(Column(row, 0), Column(row, 1)); }),
               path_));
  return entries;
}

absl::Status Database::Apply(const Changes& changes) {
  return Transact(changes, /*replace=*/false);
}

absl::Status Database::Replace(const Changes& changes) {
  return Transact(changes, /*replace=*/true);
}

absl::Status Database::Scrub() {
  const absl::MutexLock lock(&mutex_);
  UC_RETURN_IF_ERROR(Annotate(Execute("VACUUM"), path_));
  return Annotate(Execute("PRAGMA wal_checkpoint(TRUNCATE)"), path_);
}

absl::Status Database::Transact(const Changes& changes, bool replace) {
  const absl::MutexLock lock(&mutex_);
  const absl::Status status = Write(changes, replace);
  // Some failures have already rolled the transaction back, so this ROLLBACK may fail.
  if (!status.ok()) Execute("ROLLBACK").IgnoreError();
  return Annotate(status, path_);
}

}  // namespace uc::sqlite
