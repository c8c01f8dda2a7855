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

namespace uc {

// Keys and values in a SQLite file that only its owner can read. Thread-safe.
class Database {
 public:
  // The format that this release writes. A file with a higher one is refused.
  static constexpr int kFormat = 1;

  enum class Durability {
    // A write that has returned survives a power cut.
    kFull,
    // It survives a crash of the process; a power cut may take the last few, whole.
    kRelaxed,
  };

  // A key with no value is deleted.
  using Changes = std::map<std::string, std::optional<std::string>>;

  // ":memory:" opens one that is kept nowhere.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& path,
                                                        Durability durability);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  // The entries whose keys start with `prefix`.
  absl::StatusOr<std::map<std::string, std::string>> List(const std::string& prefix) const;

  // All or nothing.
  absl::Status Apply(const Changes& changes);

  // As Apply, on an emptied database.
  absl::Status Replace(const Changes& changes);

  // Leaves nothing that has been deleted or overwritten in its files.
  absl::Status Scrub();

  // The messages under `prefix`, by the rest of their keys.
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
  // By their text.
  mutable std::map<std::string, sqlite3_stmt*> statements_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace uc
