#include "tools/uc-aws/watch/record.h"

#include <algorithm>

#include "base/status.h"
#include "tools/uc-aws/api/json.h"

namespace uc::aws {
namespace {

// Calls `visit(key, field)` for each stored field except the kind. Keys may be added, but never
// changed.
template <typename AnyEntry, typename Visit>
void VisitFields(AnyEntry& entry, const Visit& visit) {
  visit("id", entry.notice.id);
  visit("topic", entry.notice.topic);
  visit("time", entry.notice.time);
  visit("due", entry.notice.due);
  visit("until", entry.notice.until);
  visit("for_good", entry.notice.permanent);
  visit("group", entry.notice.action.group);
  visit("hook", entry.notice.action.hook);
  visit("token", entry.notice.action.token);
  visit("received", entry.received);
  visit("failing_since", entry.failing_since);
  visit("emptied_at", entry.emptied_at);
  visit("cordoned", entry.cordoned);
  visit("drained", entry.drained);
  visit("completed", entry.completed);
  visit("lifted", entry.called_off);
  visit("closed", entry.closed);
}

Json Stored(const Json& value) { return value; }
Json Stored(absl::Time time) { return absl::FormatTime(time, absl::UTCTimeZone()); }

void Load(const Json& json, const char* key, std::string& text) { text = Text(json, key); }
void Load(const Json& json, const char* key, bool& flag) { flag = Member(json, key) == true; }
void Load(const Json& json, const char* key, absl::Time& time) {
  absl::ParseTime(absl::RFC3339_full, Text(json, key), &time, nullptr);
}

}  // namespace

const Entry* Record::Find(const std::string& notice_id) const {
  const auto found = std::ranges::find_if(
      entries, [&](const Entry& entry) { return entry.notice.id == notice_id; });
  return found == entries.end() ? nullptr : &*found;
}

bool Record::Pending() const { return std::ranges::any_of(entries, &Entry::Pending); }

bool Record::Closed() const { return std::ranges::all_of(entries, &Entry::closed); }

std::string EncodeRecord(const Record& record) {
  Json json = {{"watcher", record.watcher},
               {"volumes_left", record.volumes_left},
               {"entries", Json::array()}};
  for (const Entry& entry : record.entries) {
    Json& stored = json["entries"].emplace_back();
    stored["kind"] = KindName(entry.notice.kind);
    VisitFields(entry, [&](const char* key, const auto& field) { stored[key] = Stored(field); });
  }
  return Dump(json);
}

absl::StatusOr<Record> DecodeRecord(const std::string& instance, const std::string& text) {
  const Json json = ParseObject(text);
  if (!Member(json, "entries").is_array()) return absl::DataLossError("it is not a record");
  Record record = {.watcher = Text(json, "watcher"), .volumes_left = Text(json, "volumes_left")};
  for (const Json& stored : Items(json, "entries")) {
    Entry& entry = record.entries.emplace_back();
    UC_ASSIGN_OR_RETURN(entry.notice.kind, ParseKind(Text(stored, "kind")));
    entry.notice.instance = instance;
    if (entry.notice.HasAction()) entry.notice.action.instance = instance;
    VisitFields(entry, [&](const char* key, auto& field) { Load(stored, key, field); });
  }
  return record;
}

}  // namespace uc::aws
