#include "machine/rollout/rollout.h"

#include <algorithm>

#include "machine/plan/plan.h"
#include "machine/rollout/journal.h"
#include "tests/base/fakes/testing.h"
#include "tests/machine/plan/fakes/model.h"
#include "tests/machine/plan/fakes/specs.h"

namespace uc::testing {
namespace {

using Progress = v1::StepProgress;

// An update that replaces, adds and removes replicas, more at once than an engine may take.
v1::Plan MakeUpdate() {
  Model model(2);
  std::mt19937 random(1);
  const v1::Deployment first = MakeDeployment({{"db", 2}, {"web", 2}});
  model.Apply(first, MakePlan(first, model.Observe()).value(), random,
              [](const v1::Step&) { return true; });
  return MakePlan(MakeDeployment({{"db", 1, 2}, {"web", 20, 2}}), model.Observe()).value();
}

// Leads a rollout in simulated time, and now and then loses the leader between two commands.
class Simulation {
 public:
  Simulation(const v1::Plan& plan, unsigned seed)
      : steps_(plan.steps().begin(), plan.steps().end()),
        random_(seed),
        doomed_(random_() % (2 * steps_.size())),
        doom_(seed % 2 == 0 ? absl::UnknownError("broken") : absl::UnavailableError("away")) {}

  // Returns whether it committed.
  bool Run() {
    while (!end_ && !::testing::Test::HasFailure()) Lead();
    const bool doomed = doomed_ < steps_.size() &&
                        steps_[doomed_].kind() != v1::Step::KIND_COMMIT &&
                        steps_[doomed_].kind() != v1::Step::KIND_REMOVE;
    EXPECT_EQ(end_ && end_->failure, doomed);
    EXPECT_EQ(committed_, !doomed);
    EXPECT_EQ(Count(Progress::STATE_RUNNING), 0) << "what began must be seen to its end";
    EXPECT_EQ(Count(Progress::STATE_DONE) == std::ssize(steps_), !doomed);
    return committed_;
  }

 private:
  void Lead() {
    std::vector<Progress> journal;
    journal.reserve(journal_.size());
    for (const auto& [step, progress] : journal_) journal.push_back(progress);
    Rollout rollout(steps_, journal);
    running_.clear();
    for (Rollout::Event event = Rollout::Tick{};; event = NextEvent(rollout)) {
      for (const Rollout::Command& command : rollout.Handle(event, now_)) {
        if (random_() % 80 == 0) return;
        Obey(command);
      }
      if (end_) break;
      ASSERT_TRUE(!running_.empty() || rollout.NextTick() != absl::InfiniteFuture()) << "stuck";
    }
    EXPECT_TRUE(running_.empty());
    EXPECT_TRUE(rollout.Handle(Rollout::Tick{}, now_ + absl::Hours(1)).empty());
  }

  Rollout::Event NextEvent(const Rollout& rollout) {
    if (running_.empty()) {
      now_ = std::max(now_, rollout.NextTick());
      return Rollout::Tick{};
    }
    now_ += absl::Milliseconds(random_() % 20);
    std::swap(running_[random_() % running_.size()], running_.back());
    Rollout::StepEnded ended = {.step = running_.back()};
    running_.pop_back();
    if (steps_[ended.step].kind() == v1::Step::KIND_COMMIT) return ended;
    if (random_() % 8 == 0) ended.status = absl::UnavailableError("a blip");
    if (ended.step == doomed_) ended.status = doom_;
    return ended;
  }

  void Obey(const Rollout::Command& command) {
    EXPECT_FALSE(end_);
    if (const auto* end = std::get_if<Rollout::End>(&command)) end_ = *end;
    if (const auto* run = std::get_if<Rollout::Run>(&command)) {
      EXPECT_EQ(journal_[run->step].state(), Progress::STATE_RUNNING);
      running_.push_back(run->step);
      const auto starts_on_m1 = [&](uint32_t step) {
        return steps_[step].kind() == v1::Step::KIND_START && steps_[step].machine() == "m1";
      };
      EXPECT_LE(std::count_if(running_.begin(), running_.end(), starts_on_m1),
                Rollout::kEngineStepsPerMachine);
    }
    if (const auto* record = std::get_if<Rollout::Record>(&command)) Note(record->progress);
  }

  void Note(const Progress& progress) {
    const v1::Step& step = steps_[progress.step()];
    const Progress::State before = journal_[progress.step()].state();
    EXPECT_LE(before, Progress::STATE_RUNNING) << "a step ends once";
    if (before == Progress::STATE_UNSPECIFIED) {
      EXPECT_EQ(Count(Progress::STATE_FAILED), 0) << "nothing begins after a failure";
    }
    for (const uint32_t earlier : step.after())
      EXPECT_EQ(journal_[earlier].state(), Progress::STATE_DONE);
    committed_ = committed_ || step.kind() == v1::Step::KIND_COMMIT;
    journal_[progress.step()] = progress;
  }

  ptrdiff_t Count(Progress::State state) const {
    return std::count_if(journal_.begin(), journal_.end(),
                         [&](const auto& entry) { return entry.second.state() == state; });
  }

  const std::vector<v1::Step> steps_;
  std::mt19937 random_;
  // The step that never succeeds, if there is one with this index.
  const size_t doomed_;
  const absl::Status doom_;
  absl::Time now_;
  std::map<uint32_t, Progress> journal_;
  std::vector<uint32_t> running_;
  bool committed_ = false;
  std::optional<Rollout::End> end_;
};

TEST(Rollout, EndsOnceAndRightlyUnderAnySchedule) {
  const v1::Plan plan = MakeUpdate();
  std::map<bool, int> endings;
  for (unsigned seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    ++endings[Simulation(plan, seed).Run()];
  }
  EXPECT_GT(endings[true], 100);
  EXPECT_GT(endings[false], 100);
}

TEST(Journal, CountsAStepOnceThoughTwoLeadersRanIt) {
  Journal journal = {.steps = {{}, {}}, .progress = {{}}};
  journal.steps[0].set_kind(v1::Step::KIND_ROUTE);
  journal.steps[0].mutable_replica()->set_service("web");
  journal.progress[0].set_state(Progress::STATE_RUNNING);
  Progress done;
  done.set_state(Progress::STATE_DONE);
  RecordCommands(
      journal, Codec(std::string(32, 'k')),
      {Rollout::Record{done}, Rollout::End{Rollout::StepEnded{1, absl::UnknownError("broken")}}});
  EXPECT_THAT(journal.record.outcome().standing(), ::testing::HasSubstr("web: 1 routed to it"));
}

}  // namespace
}  // namespace uc::testing
