#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/status.h"

struct sqlite3;
struct sqlite3_stmt;

namespace uc::sqlite {

// A key-value store in a SQLite file that only its owner can read. Values are bytes, and the
// templates store protobuf messages in them. Thread-safe.
class Database {
 public:
  // The format that this release writes. A file with a higher format is refused.
  static constexpr int kFormat = 1;

  enum class Durability {
    // A write that has returned survives a power cut.
    kFull,
    // A write that has returned survives a crash of the process. A power cut may lose the last few
    // writes, but never a part of one.
    kRelaxed,
  };

  // New values by key. A key with no value is deleted.
  using Changes = std::map<std::string, std::optional<std::string>>;

  // Opens or creates the database. The path ":memory:" opens a database that is not stored.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& path,
                                                        Durability durability);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  // Returns the entries whose keys start with `prefix`.
  absl::StatusOr<std::map<std::string, std::string>> List(const std::string& prefix) const;

  // Applies all the changes in one transaction.
  absl::Status Apply(const Changes& changes);

  // Deletes every entry and applies the changes, in one transaction.
  absl::Status Replace(const Changes& changes);

  // Erases deleted and overwritten values from the database's files.
  absl::Status Scrub();

  // Returns the messages whose keys start with `prefix`, by the rest of their keys.
  template <typename Message>
  absl::StatusOr<std::map<std::string, Message>> LoadAll(const std::string& prefix) const {
    UC_ASSIGN_OR_RETURN(const auto entries, List(prefix));
    std::map<std::string, Message> messages;
    for (const auto& [key, value] : entries) {
      if (!messages[key.substr(prefix.size())].ParseFromString(value)) {
        return absl::DataLossError(path_ + ": the entry " + key + " is damaged");
      }
    }
    return messages;
  }

  template <typename Message>
  absl::StatusOr<std::optional<Message>> Load(const std::string& key) const {
    UC_ASSIGN_OR_RETURN(auto messages, LoadAll<Message>(key));
    const auto found = messages.find("");
    if (found == messages.end()) return std::nullopt;
    return std::move(found->second);
  }

  template <typename Message>
  absl::Status Save(const std::string& key, const Message& message) {
    return Apply({{key, message.SerializeAsString()}});
  }

  absl::Status Delete(const std::string& key) { return Apply({{key, std::nullopt}}); }

 private:
  Database(std::string path, sqlite3* connection)
      : path_(std::move(path)), connection_(connection) {}

  absl::Status Prepare(Durability durability);
  absl::Status Transact(const Changes& changes, bool replace);
  absl::Status Write(const Changes& changes, bool replace) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Execute(const std::string& sql, const std::vector<absl::string_view>& values = {},
                       const std::function<void(sqlite3_stmt*)>& on_row = nullptr) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string path_;
  mutable absl::Mutex mutex_;
  sqlite3* const connection_ ABSL_PT_GUARDED_BY(mutex_);
  // The prepared statements, by their SQL.
  mutable std::map<std::string, sqlite3_stmt*> statements_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc::sqlite
