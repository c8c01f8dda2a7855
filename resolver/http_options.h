// Reads and validates a service's HttpOptions, which Compose files write under `x-http`.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "uc/v1/spec.pb.h"

namespace uc {

inline constexpr absl::Duration kDefaultHoldTime = absl::Seconds(30);
inline constexpr absl::Duration kDefaultDrainTime = absl::Seconds(30);

absl::Duration HoldTime(const v1::HttpOptions& http);
absl::Duration DrainTime(const v1::HttpOptions& http);

// Returns whether the spec sets anything that Replica.snippet_revision stands for.
bool HasRouteSettings(const v1::ServiceSpec& spec);

// Returns whether the service answers HTTP(S) requests through the ingress, with a snippet or not.
bool HasSite(const v1::ServiceSpec& spec);

// Checks the options' values, and that the service has the sites that they need. Every error is
// InvalidArgument, and names the key of `x-http`.
absl::Status ValidateHttpOptions(const v1::ServiceSpec& spec);

// Checks one entry of `headers`. An empty value removes the header.
absl::Status ValidateResponseHeader(absl::string_view name, absl::string_view value);

// Checks a list of the IP addresses and CIDRs of visitors. The error starts with `field`.
absl::Status ValidateAllowList(absl::string_view field,
                               const google::protobuf::RepeatedPtrField<std::string>& ranges);

// Accepts UTF-8 text of up to 256 KiB.
absl::Status ValidateMaintenancePage(absl::string_view html);

// Returns the USER:PASSWORD pairs in the text of a basic_auth secret. An InvalidArgument error
// gives a line's number, and none of its text.
absl::StatusOr<std::vector<std::string>> ParseBasicAuthUsers(absl::string_view text);

}  // namespace uc
