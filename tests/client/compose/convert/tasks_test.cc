// From `jobs` and x-backup to specs.
#include "tests/client/compose/fakes/fixture.h"

namespace uc::compose {
namespace {

// A file whose job `web` has an image, and then these lines from line 4 on.
std::string WebJob(const std::string& lines) {
  return "jobs" + Web(lines).substr(strlen("services"));
}

TEST_F(ComposeTest, AJobIsAServiceWithTriggersAndNoReplicas) {
  for (const auto& [lines, expected] :
       Cases{{"triggers: {manual: true}", "manual: true"},
             {"triggers: {schedule: ['0 3 * * *']}\nx-timeout: 2h",
              "manual: true schedules { cron: '0 3 * * *' } timeout { seconds: 7200 }"},
             {"triggers:\n  manual: false\n  schedule:\n    - cron: 5 * * * *\n      timezone: "
              "Asia/Tokyo\n"
              "      concurrency: queue\n      missed_fires: skip",
              "manual: false schedules { cron: '5 * * * *' timezone: 'Asia/Tokyo' "
              "concurrency: CONCURRENCY_QUEUE missed_fires: MISSED_FIRES_SKIP }"}})
    ExpectWeb(WebJob(lines), "mode: MODE_REPLICATED replicas: 0 triggers { " + expected + " }");
}

TEST_F(ComposeTest, ABadJobIsRefusedWithItsLine) {
  const std::string manual = "triggers: {manual: true}\n";
  for (const auto& [yaml, why] : Cases{
           {WebJob("user: a"), "triggers"},
           {WebJob("triggers: {manual: false}"), "nothing starts the job"},
           {WebJob("triggers:\n  schedule:\n    - 61 * * * *"), "compose.yaml:6:"},
           {WebJob(manual + "restart: always"), "compose.yaml:5:"},
           {WebJob(manual + "ports: ['80:80']"), "a job cannot publish"},
           {WebJob(manual) + "\n" + Web(""), "a service is called \"web\" too"},
           {WebJob(manual) + "\nservices: {api: {image: app, depends_on: [web]}}", "web is a job"},
           {Web(manual), "triggers"}})
    EXPECT_THAT(Errors(yaml), HasSubstr(why)) << yaml;
}

TEST_F(ComposeTest, TheNormalFormHasJobsApartFromServices) {
  Write("compose.yaml",
        WebJob("triggers: {schedule: ['0 3 * * *']}") + "\nservices: {db: {image: db}}");
  const RenderedCompose rendered = RenderCompose(options_, {}).value();
  EXPECT_OK(rendered.refusal);
  EXPECT_THAT(rendered.text, HasSubstr("jobs:\n  web:\n"));
  EXPECT_THAT(ServiceNames(rendered.text), ElementsAre("db", "web"));
}

TEST_F(ComposeTest, EachBackupKeyReachesTheSpec) {
  for (const auto& [value, expected] :
       Cases{{"false", "enabled: false"},
             {"true", "enabled: true"},
             {"{keep: 30, start: false, max_pause: 1m}",
              "enabled: true keep { daily: 30 } start: false max_pause { seconds: 60 }"},
             {"{schedule: '0 * * * *', keep: {weekly: 2}}",
              "enabled: true schedule { cron: '0 * * * *' } keep { weekly: 2 }"},
             {"{dump: 'a | b', restore: [c, d]}",
              "enabled: true dump { values: ['sh', '-ec', 'a | b'] } restore { values: ['c', 'd'] "
              "}"}})
    ExpectWeb(Web("x-backup: " + value), "backup { " + expected + " }");
  for (const auto& [value, why] : Cases{{"{dump: a}", "go together"},
                                        {"{keep: 0}", "would keep no backup"},
                                        {"{exclude: /cache}", "nothing is mounted at"},
                                        {"{shedule: x}", "schedule"}})
    EXPECT_THAT(Errors(Web("x-backup: " + value)), HasSubstr(why));
}

}  // namespace
}  // namespace uc::compose
