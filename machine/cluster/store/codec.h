#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "google/protobuf/message_lite.h"
#include "machine/cluster/store/store.h"

namespace uc {

// Turns messages into the store's values: a format byte, then the message encrypted under the
// cluster's key and bound to its own key.
class Codec {
 public:
  // The newest format that this release reads. A value with a higher one is refused, and one with
  // a lower one is migrated as it is decoded: see migration.h.
  static constexpr char kFormat = 2;

  explicit Codec(std::string store_key) : store_key_(std::move(store_key)) {}

  Transaction::Put Put(const std::string& key, const google::protobuf::MessageLite& message,
                       int64_t lease = 0) const;

  absl::Status Decode(const std::string& key, const std::string& value,
                      google::protobuf::MessageLite& message) const;

  // A hash of `data` that tells nothing about it to anyone outside the cluster.
  std::string Fingerprint(const std::string& data) const;

 private:
  std::string store_key_;
};

}  // namespace uc
