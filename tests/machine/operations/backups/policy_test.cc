// What is backed up, what is kept, and where a backup is restored.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/text_format.h"
#include "machine/operations/backups/expiry.h"
#include "machine/operations/backups/restore_survey.h"
#include "machine/operations/backups/targets.h"
#include "proto/convert.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::backups {
namespace {

using ::testing::HasSubstr;

v1::Snapshot SnapshotAt(absl::Time time, const std::string& machine = "m1") {
  v1::Snapshot snapshot;
  snapshot.set_id(absl::FormatTime("%Y-%m-%d %H ", time, absl::UTCTimeZone()) + machine);
  *snapshot.mutable_time() = ToProto(time);
  snapshot.set_kind(v1::Snapshot::KIND_FILES);
  snapshot.set_project("shop");
  snapshot.set_service("db");
  snapshot.set_machine(machine);
  snapshot.add_volumes("data");
  return snapshot;
}

absl::Time Day(int number) {
  return absl::FromCivil(absl::CivilHour(2027, 1, number, 3), absl::UTCTimeZone());
}

// Returns the ids that are left with 3 days, 2 weeks and 2 months.
std::string Survivors(std::vector<v1::Snapshot> snapshots, absl::Time now) {
  v1::Retention keep;
  keep.set_daily(3);
  keep.set_weekly(2);
  keep.set_monthly(2);
  for (const std::string& id : ExpiredSnapshots(
           snapshots, "", [&](const v1::Snapshot&) { return keep; }, now))
    std::erase_if(snapshots, [&](const v1::Snapshot& one) { return one.id() == id; });
  return absl::StrJoin(snapshots, ", ", [](std::string* out, const v1::Snapshot& one) {
    *out += one.id().substr(5);
  });
}

TEST(Expiry, KeepsTheLastOfEachPeriodHoweverLongBackupsHaveFailed) {
  std::vector<v1::Snapshot> nightly;
  for (int day = 1; day <= 72; ++day) nightly.push_back(SnapshotAt(Day(day)));
  const std::string kept = "02-28 03 m1, 03-07 03 m1, 03-11 03 m1, 03-12 03 m1, 03-13 03 m1";
  EXPECT_EQ(Survivors(nightly, Day(72)), kept);
  EXPECT_EQ(Survivors(nightly, Day(999)), kept);
}

TEST(Expiry, SparesRecentBackupsEachMachinesLastAndOtherClusters) {
  std::vector<v1::Snapshot> snapshots = {
      SnapshotAt(Day(-90), "m9"), SnapshotAt(Day(-89), "m9"), SnapshotAt(Day(-88)),
      SnapshotAt(Day(-60)),       SnapshotAt(Day(-30)),       SnapshotAt(Day(0)),
      SnapshotAt(Day(4)),         SnapshotAt(Day(5)),         SnapshotAt(Day(5) + absl::Hours(1))};
  snapshots[2].set_cluster_id("other");
  snapshots[6].set_kind(v1::Snapshot::KIND_DRAFT);
  EXPECT_EQ(Survivors(snapshots, Day(6)),
            "10-03 03 m9, 10-04 03 m1, 12-01 03 m1, 12-31 03 m1, 01-05 03 m1, 01-05 04 m1");
}

class BackupViewTest : public ::testing::Test {
 protected:
  void AddService(const std::string& name, const std::string& text) {
    (*view_.projects.rows["shop"].value.mutable_services())[name] = 1;
    v1::ServiceSpec& spec = view_.specs.rows[store::keys::SpecId("shop", 1, name)].value;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &spec));
    spec.set_name(name);
  }

  static std::string Mounts(const std::string& volume, const std::string& more = "") {
    return absl::StrCat("container { mounts { type: TYPE_VOLUME source: '", volume,
                        "' target: '/d' ", more, " } } ");
  }

  v1::VolumeLocation& AddVolume(const std::string& name, const std::string& service = "") {
    v1::VolumeLocation& location = view_.volume_locations.rows[name + "/id-m1"].value;
    location.set_volume(name);
    location.set_machine_id("id-m1");
    location.set_project(service.empty() ? "" : "shop");
    location.set_service(service);
    return location;
  }

  std::string Targets() const {
    std::string text;
    for (const auto& [owner, target] : FindTargets(view_))
      absl::StrAppend(&text, owner.second, ":", absl::StrJoin(target.volumes.at("id-m1"), ","),
                      " ");
    return text;
  }

  // Returns the machine that gets the data, or the refusal. `holder` has the volume.
  std::string Restore(const std::string& holder, const std::string& absence,
                      const std::string& named) const {
    std::vector<storage::MachineVolumes> machines;
    for (const std::string name : {"m1", "m2", "m3"}) {
      storage::MachineVolumes& machine =
          machines.emplace_back(storage::MachineVolumes{"id-" + name, name});
      if (name != holder) continue;
      machine.absence = absence;
      machine.recorded_volumes = {"data"};
      if (absence.empty()) machine.report.add_volumes()->set_name("data");
    }
    v1::RestoreBackupRequest request;
    request.set_project("shop");
    request.set_service("db");
    request.set_machine(named);
    const auto survey = SurveyRestore(view_, machines, {SnapshotAt(Day(1))}, request);
    return survey.ok() ? survey->plan.machine() : std::string(survey.status().message());
  }

  store::ClusterView view_ = uc::testing::FakeCluster(3).View();
};

TEST_F(BackupViewTest, EachNamedVolumeHasOneOwner) {
  AddService("a-reader", Mounts("files", "read_only: true"));
  AddService("writer", Mounts("files"));
  AddVolume("files", "a-reader");
  AddVolume("imported");
  AddVolume("old", "removed");
  AddVolume("shop.writer.1.x", "writer").set_anonymous(true);
  EXPECT_EQ(Targets(), "imported:imported removed:old writer:files ");
  AddService("writer", Mounts("files") + "backup { enabled: true exclude: '/d' }");
  EXPECT_EQ(Targets(), "imported:imported removed:old writer:shop.writer.1.x ");
  AddService("writer", Mounts("files") + "backup { enabled: false }");
  EXPECT_EQ(Targets(), "imported:imported removed:old ");
}

TEST_F(BackupViewTest, ARestoreNeverLeavesTwoMachinesWithTheData) {
  AddService("db", Mounts("data") + "placement { machines: ['m2', 'm3'] }");
  EXPECT_EQ(Restore("m3", "", ""), "m3");
  EXPECT_THAT(Restore("m3", "", "m2"), HasSubstr("uc volume move data m2"));
  EXPECT_THAT(Restore("m3", "no answer", "m2"), HasSubstr("uc machine rm m3"));
  view_.machines.rows.erase("id-m3");
  EXPECT_EQ(Restore("m3", "removed", ""), "m2");
  EXPECT_EQ(Restore("m3", "removed", "m1"), "m1");
}

}  // namespace
}  // namespace uc::backups
