// The API, and the messages that are stored, may grow but not change.
// See docs/development/testing.md.

#include <gmock/gmock.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <array>
#include <functional>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"

namespace uc {
namespace {

namespace pb = google::protobuf;

// What a program or a stored value may rely on, a line each. A file counts: it is a header.
using Facts = std::set<std::string>;

// Only daemons use these files, and they store and send no message's or field's name.
bool IsInternal(absl::string_view fact) {
  return std::ranges::any_of(
      std::array{"dns_table", "event_journal", "local", "peer", "records", "volume_task"},
      [&](const char* file) { return absl::StartsWith(fact, absl::StrCat("uc/v1/", file, ".")); });
}

// Gives a released fact about an internal file the names of today. Its numbers, its types' contents
// and its method's name must still match.
std::string WithCurrentNames(const std::string& fact) {
  if (!IsInternal(fact)) return fact;
  return absl::StrReplaceAll(fact, {{".AgentMark", ".AgentCheckpoint"},
                                    {".ChronicleHead", ".ClusterJournalHead"},
                                    {".Departure", ".MoveRecord"},
                                    {".DeparturesEntry", ".MoveRecordsEntry"},
                                    {".Holding", ".VolumeLocation"},
                                    {".LocalSeat", ".LocalEtcdMember"},
                                    {".MachineMark", ".MachineCheckpoint"},
                                    {".Order", ".MachineCommand"},
                                    {".OrderResult", ".CommandResult"},
                                    {".PathHolding", ".PathLocation"},
                                    {".ReplicaMark", ".ReplicaCheckpoint"},
                                    {".RolloutMark", ".RolloutCheckpoint"},
                                    {".Seat", ".Member"},
                                    {".Seating", ".EtcdMembers"},
                                    {".conduct =", ".runtime_spec ="},
                                    {".departure =", ".move_record ="},
                                    {".departures =", ".move_records ="},
                                    {".engine_life =", ".engine_instance ="},
                                    {".life =", ".generation ="},
                                    {".needs_leg =", ".needs_stage ="},
                                    {".order =", ".command ="},
                                    {".refused_life =", ".refused_generation ="},
                                    {".seats =", ".members ="},
                                    {"one of _refused_life", "one of _refused_generation"},
                                    {"one of order", "one of command"}});
}

void AddFacts(const std::string& scope, const pb::EnumDescriptorProto& type, Facts& facts) {
  for (const auto& value : type.value()) {
    facts.insert(absl::StrCat(scope, ".", type.name(), ".", value.name(), " = ", value.number()));
  }
}

void AddFacts(const std::string& scope, const pb::DescriptorProto& type, Facts& facts) {
  const std::string name = absl::StrCat(scope, ".", type.name());
  facts.insert(name);
  for (const auto& field : type.field()) {
    facts.insert(absl::StrCat(
        name, ".", field.name(), " = ", field.number(), ", ", field.Label_Name(field.label()), " ",
        field.Type_Name(field.type()), field.type_name(),
        IsInternal(name) ? "" : ", in JSON " + field.json_name(),
        field.has_oneof_index() ? ", one of " + type.oneof_decl(field.oneof_index()).name() : ""));
  }
  for (const auto& nested : type.nested_type()) AddFacts(name, nested, facts);
  for (const auto& nested : type.enum_type()) AddFacts(name, nested, facts);
}

Facts FactsOf(const pb::FileDescriptorSet& api) {
  Facts facts;
  for (const auto& file : api.file()) {
    const std::string scope = absl::StrCat(file.name(), ": ", file.package());
    for (const auto& type : file.message_type()) AddFacts(scope, type, facts);
    for (const auto& type : file.enum_type()) AddFacts(scope, type, facts);
    for (const auto& service : file.service()) {
      for (const auto& method : service.method()) {
        facts.insert(absl::StrCat(
            scope, ".", service.name(), "/", method.name(), " takes ",
            method.client_streaming() ? "a stream of " : "", method.input_type(), ", and gives ",
            method.server_streaming() ? "a stream of " : "", method.output_type()));
      }
    }
  }
  return facts;
}

pb::FileDescriptorSet Read(const std::string& path) {
  pb::FileDescriptorSet api;
  EXPECT_TRUE(api.ParseFromString(ReadFile(path).value()));
  return api;
}

std::vector<std::string> BrokenBy(const pb::FileDescriptorSet& api) {
  std::vector<std::string> broken;
  Facts released;
  for (const std::string& fact : FactsOf(Read(UC_RELEASED_API)))
    released.insert(WithCurrentNames(fact));
  const Facts now = FactsOf(api);
  std::set_difference(released.begin(), released.end(), now.begin(), now.end(),
                      std::back_inserter(broken));
  return broken;
}

TEST(ReleasedApi, StillHolds) { EXPECT_THAT(BrokenBy(Read(UC_CURRENT_API)), ::testing::IsEmpty()); }

TEST(ReleasedApi, IsBrokenByAnyChangeButAnAddition) {
  using File = pb::FileDescriptorProto;
  const auto breaks = [](const std::function<void(File&)>& change) {
    pb::FileDescriptorSet api = Read(UC_CURRENT_API);
    for (File& file : *api.mutable_file()) {
      if (file.name() == "uc/v1/note.proto") change(file);
    }
    return !BrokenBy(api).empty();
  };
  const auto field = [](File& file) { return file.mutable_message_type(0)->mutable_field(0); };
  const auto method = [](File& file) { return file.mutable_service(0)->mutable_method(0); };
  EXPECT_FALSE(breaks([](File& file) { file.mutable_message_type(0)->add_field(); }));
  EXPECT_TRUE(breaks([&](File& file) { field(file)->set_number(999); }));
  EXPECT_TRUE(breaks([&](File& file) { field(file)->set_name("other"); }));
  EXPECT_TRUE(breaks([&](File& file) { field(file)->clear_type(); }));
  EXPECT_TRUE(breaks([&](File& file) { method(file)->set_client_streaming(true); }));
  EXPECT_TRUE(breaks([](File& file) { file.mutable_message_type()->RemoveLast(); }));
}

}  // namespace
}  // namespace uc
