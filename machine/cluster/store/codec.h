#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "google/protobuf/message_lite.h"
#include "machine/cluster/store/key.h"
#include "machine/cluster/store/store.h"

namespace uc::store {

// Converts between messages and the store's values. A value is a format byte, followed by the
// message encrypted with the cluster's key. The encryption also covers the key under which the
// value is stored, so the value cannot be decoded under any other. Thread-safe.
class Codec {
 public:
  // The newest format that this release reads. A value in a newer format is refused, and a value in
  // an older format is migrated as it is decoded: see migration.h.
  static constexpr char kFormat = 2;

  explicit Codec(std::string store_key) : store_key_(std::move(store_key)) {}

  // Returns the write that stores `message` under `key`.
  template <typename Message>
  Transaction::Put Put(const KeyFor<Message>& key, const Message& message,
                       int64_t lease = 0) const {
    return {.key = key, .value = Encode(key, message), .lease = lease};
  }

  // Returns the value that Put would write, for code that handles the rows of all tables alike.
  std::string Encode(const std::string& key, const google::protobuf::MessageLite& message) const;

  // Returns DataLoss if the value is damaged, and FailedPrecondition if its format is too new.
  absl::Status Decode(const std::string& key, const std::string& value,
                      google::protobuf::MessageLite& message) const;

  // Returns a keyed hash of `data`, which reveals nothing to anyone outside the cluster.
  std::string Fingerprint(const std::string& data) const;

 private:
  std::string store_key_;
};

}  // namespace uc::store
