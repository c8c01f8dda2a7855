// The key table, and the manual's page that is generated from it.
#include "client/compose/key_table.h"

#include <cstdlib>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "tests/base/fakes/testing.h"
#include "uc/v1/spec.pb.h"

namespace uc::compose {
namespace {

struct Rows {
  std::vector<std::string> honoured;
  std::vector<std::string> others;
};

void AddRows(const Key& holder, const std::string& prefix, Rows& rows) {
  for (const Key& key : holder.keys) {
    const bool named = !key.name.empty() && key.name != "*";
    const std::string path = named ? prefix + key.name : prefix;
    if (named && !key.note.empty()) {
      const char* verdict = key.support == Support::kHonoured  ? "honoured"
                            : key.support == Support::kIgnored ? "warning"
                                                               : "refused";
      rows.others.push_back(absl::StrCat("| `", path, "` | ", verdict, " | ", key.note, " |\n"));
    } else if (named && prefix.empty()) {
      rows.honoured.push_back("`" + path + "`");
    }
    if (key.support == Support::kHonoured) AddRows(key, named ? path + "." : prefix, rows);
  }
}

std::string Chapter(const std::string& title, const Key& section) {
  Rows rows;
  AddRows(section, "", rows);
  std::ranges::sort(rows.honoured);
  std::ranges::sort(rows.others);
  std::string text = "\n## " + title + "\n\n";
  if (!rows.others.empty())
    text += "| key | | |\n|---|---|---|\n" + absl::StrJoin(rows.others, "") + "\n";
  std::string line = "Also honoured, with any keys inside them that no table names:";
  for (const std::string& name : rows.honoured) {
    if (line.size() + name.size() > 98) text += std::exchange(line, "") + "\n";
    absl::StrAppend(&line, line.empty() ? "" : " ", name,
                    &name == &rows.honoured.back() ? "." : ",");
  }
  return text + line + "\n";
}

TEST(SupportPage, IsMadeFromTheTable) {
  std::string page = R"(# Compose keys

What a deploy does with each key. A *warning* means that it goes on without the key. A key that is
empty or false asks for nothing, and is never refused. Other `x-` keys are your own. See
[Compose files](compose.md) for volumes, secrets, ports and the extensions.

<!-- Made from client/compose/key_table.cc: UC_WRITE_DOCS=1 build/tests/compose_test -->
)";
  Key top = RootKey();
  std::string chapters;
  for (Key& key : top.keys) {
    if (key.type != Type::kSection || key.support != Support::kHonoured) continue;
    // docs/reference/jobs.md says how a job's keys differ from a service's.
    if (key.name != "jobs") chapters += Chapter("In `" + key.name + "`", key);
    key.keys.clear();
  }
  page += Chapter("At the top level", top) + chapters;
  if (std::getenv("UC_WRITE_DOCS") != nullptr) {
    ASSERT_OK(WriteFileAtomically(UC_SUPPORT_PAGE, page, 0644));
  }
  EXPECT_EQ(ReadFile(UC_SUPPORT_PAGE).value_or(""), page);
}

void ExpectFieldsExist(const Key& key) {
  const google::protobuf::Descriptor* type = v1::ServiceSpec::descriptor();
  for (const std::string& name :
       std::vector<std::string>(absl::StrSplit(key.to, '.', absl::SkipEmpty()))) {
    ASSERT_NE(type->FindFieldByName(name), nullptr) << key.to;
    type = type->FindFieldByName(name)->message_type();
  }
  for (const Key& inner : key.keys) ExpectFieldsExist(inner);
}

TEST(KeyTable, NamesOnlyFieldsThatASpecHas) { ExpectFieldsExist(RootKey()); }

}  // namespace
}  // namespace uc::compose
