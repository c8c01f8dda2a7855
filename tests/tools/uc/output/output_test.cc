// Tests how versions, revealed values and builds are shown.
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/base/fakes/testing.h"
#include "tools/uc/commands/image/builds.h"
#include "tools/uc/output/plan_view.h"
#include "tools/uc/output/service_view.h"

namespace uc::cli {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

// Returns the tables of `uc ls` and `uc ps` for one service with long names.
Words LongListings(const std::string& image, size_t columns) {
  const std::string pinned = absl::StrCat(image, "@sha256:4f1c0e", std::string(58, '9'));
  v1::ListServicesResponse services;
  auto& service = *services.add_services();
  service.set_project("customer-portal-prod");
  service.set_service("notification-worker");
  service.set_image(pinned);
  v1::PortSpec& port = *service.add_ports();
  port.set_protocol(v1::PortSpec::PROTOCOL_HTTPS);
  port.set_hostname("notifications.portal.example.com");
  v1::ListReplicasResponse replicas;
  auto& entry = *replicas.add_replicas();
  entry.mutable_replica()->set_project(service.project());
  entry.mutable_replica()->set_service(service.service());
  entry.mutable_replica()->set_image(pinned);
  entry.set_machine("ip-10-20-130-241");
  entry.mutable_status()->set_state(v1::ReplicaStatus::STATE_RUNNING);
  entry.mutable_status()->set_container_id(std::string(64, 'c'));
  entry.mutable_status()->set_address("10.210.13.241");
  entry.mutable_status()->mutable_started_at()->set_seconds(1);
  const Style style = {.short_digests = columns != 0, .columns = columns};
  return {FormatServices(services, style), FormatReplicas(replicas, style)};
}

constexpr char kLongRepository[] = "123456789012.dkr.ecr.eu-central-1.amazonaws.com/acme/worker";

TEST(Listings, ShowTheVersionAt100Columns) {
  for (const auto& [tag, version] :
       {std::pair("1.27.3-alpine", "1.27.3-alpine@4f1c0e"), std::pair("latest", "latest@4f1c0e"),
        std::pair("2025-10-30-223604.84d33bb", "2025-10-30-223604.84d33bb@4f1c0e"),
        std::pair("2025-10-30-223604.84d33bb.dirty", ".84d33bb.dirty@4f1c0e"),
        std::pair("84d33bb0123456789abcdef0123456789abcdef0",
                  "84d33bb012…3456789abcdef0@4f1c0e")}) {
    for (const std::string& table : LongListings(absl::StrCat(kLongRepository, ":", tag), 100)) {
      EXPECT_THAT(table, AllOf(HasSubstr(version), HasSubstr("notification-worker")));
      for (const absl::string_view line : absl::StrSplit(table, '\n')) EXPECT_LE(Width(line), 100);
    }
  }
}

TEST(Listings, ShowAsMuchOfTheImageAsThereIsRoomFor) {
  const std::string image = absl::StrCat(kLongRepository, ":1.2");
  EXPECT_THAT(LongListings(image, 0)[0], HasSubstr(image + "@sha256:4f1c0e9999999"));
  EXPECT_THAT(LongListings(image, 250)[0], HasSubstr(image + "@sha256:4f1c0e999999 "));
  EXPECT_THAT(LongListings(image, 150)[0],
              AllOf(HasSubstr("IMAGE"), HasSubstr(" worker:1.2@4f1c0e ")));
}

TEST(PlanView, ShowsASnippetLineByLine) {
  v1::ServiceChange change;
  change.set_service("web");
  v1::FieldChange& field = *change.add_fields();
  field.set_field("caddyfile");
  field.set_before("a.test {\n  encode gzip\n}\n");
  field.set_after("a.test {\n  encode zstd\n  log\n}\n");
  EXPECT_EQ(FormatFields(change, {}), R"(~ web
    ~ caddyfile:
        a.test {
      -   encode gzip
      +   encode zstd
      +   log
        }
)");
}

// Returns what stderr gets for one build that ends with `status`.
std::string ShownBuild(const absl::Status& status, bool terminal, bool show_output = false) {
  std::stringstream text;
  const Console console = {.in = text, .out = text, .err = text, .err_is_terminal = terminal};
  Session session(console, {}, Cancellation::Never());
  const BuildOptions options = OptionsOf(session, {.show_output = show_output}).value();
  EXPECT_EQ(options.capture_output, !show_output);
  options.on_build("web", "shop/web:1");
  options.on_built({.service = "web",
                    .status = status,
                    .took = absl::Seconds(12),
                    .output = "Step 1\r\r\nStep 2\n"});
  return text.str();
}

TEST(BuildView, FoldsABuildToOneLineUnlessItFails) {
  EXPECT_EQ(ShownBuild(absl::OkStatus(), false), "Building web ... 12s\n");
  EXPECT_THAT(
      ShownBuild(absl::OkStatus(), true),
      AllOf(StartsWith("\r⠋ Building web ... "), EndsWith("\r\x1b[KBuilding web ... 12s\n")));
  EXPECT_EQ(ShownBuild(absl::UnknownError("exited"), false),
            "Building web ... failed after 12s\n  | Step 1\n  | Step 2\n");
  EXPECT_THAT(ShownBuild(absl::CancelledError(""), false), Not(HasSubstr("Step")));
  EXPECT_EQ(ShownBuild(absl::OkStatus(), false, /*show_output=*/true),
            "Building web as shop/web:1\n");
}

}  // namespace
}  // namespace uc::cli
