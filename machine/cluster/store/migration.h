// The formats of the store's values, and the way from each to the next.
//
// A value is written in the oldest format that gives it its meaning, so that daemons of the release
// before go on following the store while machines are upgraded one by one.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "google/protobuf/message_lite.h"
#include "machine/cluster/store/view.h"

namespace uc {

// Format 1 joined the default networks of all projects. Its services are on this network instead,
// until their next deploy.
inline constexpr char kJoinedDefaultsNetwork[] = "uc-joined-defaults";

// The format in which the value of `key` is written.
char FormatOfKey(const std::string& key);

// Changes a value that was stored in format 1 so that it means the same in format 2.
void MigrateFromFormat1(const std::string& key, google::protobuf::MessageLite& message);

// FailedPrecondition if a live machine could not read specs, replicas or steps as this daemon
// writes them. Whatever is about to write those checks this first.
absl::Status CheckMachinesReadFormat(const ClusterView& view);

}  // namespace uc
