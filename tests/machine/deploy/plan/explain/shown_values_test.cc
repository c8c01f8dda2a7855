// Tests which values a diff reveals on request.
#include <string>

#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"
#include "machine/deploy/plan/explain/diff.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

// Returns a line for each revealed field of two specs, which are in Protobuf's text format.
std::string Shown(const std::string& before, const std::string& after) {
  v1::ServiceSpec was;
  v1::ServiceSpec is;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(before, &was));
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(after, &is));
  plan::KnownSecrets secrets;
  secrets.AddFrom(was);
  secrets.AddFrom(is);
  v1::ServiceChange change;
  plan::ShowValues(was, is, secrets, change);
  std::string lines;
  for (const v1::FieldChange& field : change.fields())
    absl::StrAppend(&lines, field.field(), ": ", field.before(), " > ", field.after(), "\n");
  return lines;
}

std::string Variable(const std::string& name, const std::string& value) {
  return absl::StrCat("environment { key: '", name, "' value: '", value, "' } ");
}

// Returns a spec with those settings of its container, and those inline secrets.
std::string Listing(const std::string& container, const std::string& secrets = "") {
  return absl::StrCat("container { ", container, " } inline_secrets { names: [", secrets, "] } ");
}

TEST(ShowValues, RevealsCommandsSnippetsAndVariables) {
  EXPECT_EQ(
      Shown(Listing(Variable("A", "1") + Variable("B", "") + "command { values: 'run' }"),
            Listing(Variable("A", "2") + "command { values: ['sh', '-c', 'a b'] } "
                                         "entrypoint {} healthcheck { test: ['CMD', 'true'] }") +
                "caddyfile: 'a.test {}'"),
      "caddyfile:  > a.test {}\n"
      "command: run > sh -c 'a b'\n"
      "entrypoint:  > \"\"\n"
      "environment.A: 1 > 2\n"
      "environment.B: \"\" > \n"
      "healthcheck.test:  > CMD true\n");
}

TEST(ShowValues, HidesASecretOnEitherSideAndInEveryMap) {
  const std::string plain = Listing(Variable("A", "x"));
  for (const std::string& secret :
       {Listing(Variable("A", "y"), "'A'"),
        Listing(Variable("A", "y") + "secret_environment { key: 'A' value: 'kept' }")}) {
    EXPECT_EQ(Shown(plain, secret), "environment.A: (hidden) > (hidden)\n");
    EXPECT_EQ(Shown(secret, plain), "environment.A: (hidden) > (hidden)\n");
  }
  EXPECT_EQ(Shown("", Listing("logging { options { key: 'o' value: 'x' } } post_start { " +
                                  Variable("A", "x") + "} pre_stop { " + Variable("B", "x") + "}",
                              "'o', 'A', 'B', 'C'") +
                          "pre_deploy { " + Variable("C", "x") + "}"),
            "logging.options.o:  > (hidden)\n"
            "post_start.1.environment.A:  > (hidden)\n"
            "pre_deploy.environment.C:  > (hidden)\n"
            "pre_stop.1.environment.B:  > (hidden)\n");
}

TEST(ShowValues, HidesATextThatHoldsASecretAndNeverShowsAFile) {
  EXPECT_EQ(Shown("", Listing("files { target: '/s' secret: true content: \"it's me\\n\" } "
                              "files { target: '/c' content: 'config' } "
                              "command { values: \"--as=it's me\" }") +
                          "caddyfile: \"header X it's me\""),
            "caddyfile:  > (hidden)\ncommand:  > (hidden)\n");
}

TEST(ShowValues, HidesWhatLooksLikeASecret) {
  for (const auto& [name, value, shown] :
       {std::tuple("POSTGRES_PASSWORD", "x", false), std::tuple("api_key", "x", false),
        std::tuple("splunk-token", "x", false), std::tuple("DB", "pg://me:x@db/shop", false),
        std::tuple("DB", "pg://db:5432/shop?ssl=on", true),
        std::tuple("DB", "pg://me:ab/cd@db/shop", false),
        std::tuple("REPO", "https://abc@git.example.com/x", false),
        std::tuple("DB", "jdbc:pg://db/x?user=me&password=x", false),
        std::tuple("DB", "host=db password=x", false), std::tuple("MAIL", "me@example.com", true),
        std::tuple("KEYBOARD", "de", true),
        std::tuple("DB_PASSWORD_FILE", "/run/secrets/db", true)}) {
    EXPECT_EQ(Shown("", Listing(Variable(name, value))),
              absl::StrCat("environment.", name, ":  > ", shown ? value : "(hidden)", "\n"));
  }
}

TEST(ShowValues, HidesTheVariablesOfASpecThatDoesNotListItsSecrets) {
  EXPECT_EQ(Shown("container { command { values: 'a' } " + Variable("A", "1") + "}",
                  Listing(Variable("A", "2"))),
            "command: a > \nenvironment.A: (hidden) > 2\n");
}

}  // namespace
}  // namespace uc::testing
