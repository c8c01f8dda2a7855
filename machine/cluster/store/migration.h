// The formats of the store's values, and the migration from each format to the next.
//
// A value is written in the oldest format that can express it, so that daemons of the previous
// release keep following the store while machines are upgraded one by one.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "google/protobuf/message_lite.h"
#include "machine/cluster/store/view.h"

namespace uc::store {

// Returns the format in which the value of `key` is written.
char FormatOfKey(const std::string& key);

// Changes a value that was stored in format 1 so that it means the same in format 2.
void MigrateFromFormat1(const std::string& key, google::protobuf::MessageLite& message);

// Returns FailedPrecondition if a live machine could not read specs, replicas or steps in the
// format that this daemon writes. Call it before writing any such value.
absl::Status CheckMachinesReadFormat(const ClusterView& view);

}  // namespace uc::store
