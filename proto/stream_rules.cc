#include "proto/stream_rules.h"

#include <algorithm>

#include "proto/convert.h"

namespace uc {

bool FillsSlot(v1::Replica::Role role) {
  return role != v1::Replica::ROLE_HOOK && role != v1::Replica::ROLE_ONE_OFF;
}

bool Selects(const v1::ReplicaSelector& selector, const v1::Replica& replica) {
  const auto matches = [](const std::string& wanted, const std::string& value) {
    return wanted.empty() || wanted == value;
  };
  return matches(selector.project(), replica.project()) &&
         matches(selector.service(), replica.service()) &&
         matches(selector.name(), replica.name()) &&
         (!selector.hook() || replica.role() == v1::Replica::ROLE_HOOK) &&
         (selector.slot() == 0 || (FillsSlot(replica.role()) && selector.slot() == replica.slot()));
}

bool Selects(const v1::ReadLogsRequest& request, const v1::Replica& replica) {
  return (request.revision() == 0 || request.revision() == replica.revision()) &&
         std::ranges::any_of(request.selectors(), [&](const v1::ReplicaSelector& selector) {
           return Selects(selector, replica);
         });
}

void Advance(v1::LogPosition& position, const v1::LogLine& line) {
  v1::LogPosition::Mark& progress =
      line.error() ? *position.mutable_err() : *position.mutable_out();
  const absl::Duration later = FromProto(line.time()) - FromProto(progress.time());
  if (later < absl::ZeroDuration()) return;
  progress.set_lines(later == absl::ZeroDuration() ? progress.lines() + 1 : 1);
  *progress.mutable_time() = line.time();
}

void Advance(v1::LogCursor& cursor, const v1::LogBatch& batch) {
  auto& positions = *cursor.mutable_positions();
  for (const auto& [replica, position] : batch.positions()) positions[replica] = position;
  for (const v1::LogLine& line : batch.lines()) Advance(positions[line.replica()], line);
}

}  // namespace uc
