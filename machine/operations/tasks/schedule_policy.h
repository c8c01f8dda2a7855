// Decides when runs begin and when they are given up. These are pure functions.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "machine/operations/tasks/definitions.h"

namespace uc::tasks {

// How many runs of one task may be open at once, on each of its machines.
inline constexpr int kMaxOpenRuns = 10;

// Brings a task's record up to `now`: it gives up the runs that are lost, adds those that are due,
// and drops old ones. Returns when to do so again, if nothing changes before.
//
// The caller writes the record under a guard on the version that it has read. So each due time is
// consumed once, whichever machines try and whatever their clocks say.
absl::Time Advance(const Definition& task, const store::ClusterView& view, absl::Time now,
                   v1::TaskRecord& record);

// Returns the pending runs that may have a machine now. They point into the record.
std::vector<v1::TaskRun*> RunsToPlace(const Definition& task, v1::TaskRecord& record);

// Adds a pending run. `machine_id` may be empty.
v1::TaskRun& AddRun(const Definition& task, const store::ClusterView& view,
                    const std::string& machine_id, absl::Time due, v1::TaskRecord& record);

void EndRun(v1::TaskRun& run, v1::TaskRun::State state, const std::string& detail, absl::Time now);

// Returns null if the run is not kept.
v1::TaskRun* FindRun(v1::TaskRecord& record, uint64_t number);

// Returns the key of the schedule's cursor.
std::string CursorKey(const v1::Schedule& schedule);

}  // namespace uc::tasks
