#include "machine/operations/storage/inventory.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/threads.h"
#include "proto/text.h"
#include "resolver/quote.h"
#include "resolver/traits.h"
#include "resolver/validate.h"

namespace uc {
namespace {

using Task = v1::VolumeTask;

v1::VolumeInfo Describe(const Stock& machine, const Engine::Volume& volume) {
  v1::VolumeInfo info;
  *info.mutable_volume() = volume;
  info.set_machine(machine.name);
  info.set_machine_id(machine.id);
  info.set_absence(machine.absence);
  return info;
}

absl::Status RequirePresent(const Stock& machine) {
  if (machine.absence.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(machine.name, " cannot be asked: ", machine.absence));
}

// Returns the volumes, and with `with_paths` also the host paths, that only the store attributes to
// the machine.
std::set<std::string> Remembered(const Stock& machine, bool with_paths) {
  std::set<std::string> names = with_paths ? machine.paths : std::set<std::string>();
  for (const std::string& volume : machine.holdings) {
    if (!machine.absence.empty() || (with_paths && machine.Find(volume) == nullptr))
      names.insert(volume);
  }
  return names;
}

}  // namespace

v1::VolumeTask MakeTask(Task::Kind kind, const std::string& volume) {
  Task task;
  task.set_kind(kind);
  task.mutable_volume()->set_name(volume);
  return task;
}

const Engine::Volume* Stock::Find(const std::string& volume) const {
  const auto found = std::ranges::find(report.volumes(), volume, &Engine::Volume::name);
  return found == report.volumes().end() ? nullptr : &*found;
}

bool Stock::Has(const std::string& volume) const {
  return absence.empty() ? Find(volume) != nullptr : holdings.contains(volume);
}

absl::StatusOr<const Stock*> FindStock(const std::vector<Stock>& stocks,
                                       const std::string& machine) {
  for (const auto field : {&Stock::id, &Stock::name}) {
    if (const auto found = std::ranges::find(stocks, machine, field); found != stocks.end())
      return &*found;
  }
  return absl::InvalidArgumentError("the cluster has no machine " + QuoteInput(machine));
}

std::vector<Stock> Inventory::TakeStock() const {
  std::map<std::string, Stock> by_id;
  mirror_.Read([&](const ClusterView& view) {
    for (const auto& [id, row] : view.machines.rows) {
      const bool active = row.value.membership() == v1::Machine::MEMBERSHIP_ACTIVE;
      by_id[id] = {id, row.value.name(), active ? "" : "it is not an active member"};
    }
    const auto stock_of = [&](const auto& holding) -> Stock& {
      const std::string& id = holding.machine_id();
      // A new machine may have taken the name of one that was removed.
      const std::string& name =
          view.FindMachine(holding.machine()) == nullptr ? holding.machine() : id;
      return by_id.try_emplace(id, Stock{id, name, "it has been removed"}).first->second;
    };
    for (const auto& [key, row] : view.holdings.rows)
      stock_of(row.value).holdings.insert(row.value.volume());
    for (const auto& [key, row] : view.paths.rows)
      stock_of(row.value).paths.insert(row.value.path());
  });
  TaskGroup asks;
  for (auto& entry : by_id) {
    if (!entry.second.absence.empty()) continue;
    asks.Run([this, &stock = entry.second](const Cancellation&) {
      absl::StatusOr<v1::VolumeReport> report =
          depots_(stock.id, MakeTask(Task::KIND_LIST, ""), {});
      if (report.ok()) {
        stock.report = *std::move(report);
      } else {
        stock.absence = ValidUtf8(report.status().message());
      }
    });
  }
  asks.Wait();
  std::vector<Stock> stocks;
  stocks.reserve(by_id.size());
  for (auto& [id, stock] : by_id) stocks.push_back(std::move(stock));
  std::ranges::sort(stocks, {}, &Stock::name);
  return stocks;
}

absl::StatusOr<v1::VolumeReport> Inventory::Perform(const Stock& machine, const Task& task,
                                                    const TaskStreams& streams) const {
  UC_RETURN_IF_ERROR(RequirePresent(machine));
  absl::StatusOr<v1::VolumeReport> report =
      Annotate(depots_(machine.id, task, streams), machine.name);
  // To a client, Unavailable would mean that it should try another connection.
  if (absl::IsUnavailable(report.status())) return absl::AbortedError(report.status().message());
  const bool makes = task.kind() == Task::KIND_CREATE || task.kind() == Task::KIND_IMPORT;
  if (report.ok() && makes && report->volumes().empty())
    return absl::InternalError(machine.name + " did not describe the volume that it made");
  return report;
}

absl::Status Inventory::NoteHolding(const std::string& volume, const Stock& machine, bool holds,
                                    const std::vector<Transaction::Guard>& locks) const {
  const std::string id = keys::HoldingId(volume, machine.id);
  const auto edit = [&](const ClusterView& view, Transaction& write) {
    for (const Transaction::Guard& lock : locks) {
      if (view.ModRevision(lock.key) != lock.revision)
        return absl::AbortedError("the move has lost its lock");
    }
    v1::Holding holding = view.holdings.Get(id);
    // A volume that moves keeps its owner.
    for (const auto& [key, other] : view.holdings.Under(volume + "/")) {
      if (!holding.project().empty() || locks.empty()) break;
      holding = other.value;
      holding.clear_made();
    }
    holding.set_volume(volume);
    holding.set_machine_id(machine.id);
    holding.set_machine(machine.name);
    write.guards = locks;
    if (holds) write.puts.push_back(mirror_.codec().Put(keys::kHoldings + id, holding));
    if (!holds) write.deletes.push_back({keys::kHoldings + id});
    return absl::OkStatus();
  };
  return Annotate(mirror_.Update(edit), "noting where " + volume + " is");
}

absl::StatusOr<Stock> Inventory::Locate(const v1::VolumeName& name, bool may_make) const {
  UC_RETURN_IF_ERROR(ValidateVolumeName(name.volume()));
  std::vector<Stock> stocks = TakeStock();
  if (!name.machine().empty()) {
    UC_ASSIGN_OR_RETURN(const Stock* named, FindStock(stocks, name.machine()));
    return *named;
  }
  const auto has = [&](const Stock& stock) { return stock.Has(name.volume()); };
  if (!may_make || std::ranges::any_of(stocks, has)) std::erase_if(stocks, std::not_fn(has));
  if (stocks.empty()) return absl::NotFoundError("no machine has the volume " + name.volume());
  if (stocks.size() == 1) return stocks.front();
  const auto add_name = [](std::string* text, const Stock& stock) { *text += stock.name; };
  return absl::InvalidArgumentError(absl::StrCat("say with -m which machine is meant for ",
                                                 name.volume(), ": ",
                                                 absl::StrJoin(stocks, ", ", add_name)));
}

absl::StatusOr<v1::VolumeInfo> Inventory::Create(const v1::CreateVolumeRequest& request) const {
  UC_ASSIGN_OR_RETURN(const Stock machine, Locate(request.name(), /*may_make=*/true));
  Task task = MakeTask(Task::KIND_CREATE, request.name().volume());
  Engine::Volume& wanted = *task.mutable_volume();
  wanted.set_driver(request.driver());
  *wanted.mutable_options() = request.options();
  *wanted.mutable_labels() = request.labels();
  UC_ASSIGN_OR_RETURN(const v1::VolumeReport report, Perform(machine, task));
  UC_RETURN_IF_ERROR(NoteHolding(wanted.name(), machine, true));
  const Engine::Volume& made = report.volumes(0);
  const auto covers = [](const auto& all, const auto& some) {
    return std::all_of(some.begin(), some.end(), [&](const auto& one) {
      return all.contains(one.first) && all.at(one.first) == one.second;
    });
  };
  if (machine.Has(wanted.name()) &&
      ((!wanted.driver().empty() && wanted.driver() != made.driver()) ||
       !covers(made.options(), wanted.options()) || !covers(made.labels(), wanted.labels()))) {
    return absl::AlreadyExistsError(
        absl::StrCat(machine.name, " has the volume ", wanted.name(),
                     " already, with another driver, options or labels"));
  }
  return Describe(machine, made);
}

absl::StatusOr<v1::FindVolumesResponse> Inventory::Find(
    const v1::FindVolumesRequest& request) const {
  const std::vector<Stock> stocks = TakeStock();
  std::set<const Stock*> wanted;
  for (const std::string& machine : request.machines()) {
    UC_ASSIGN_OR_RETURN(const Stock* stock, FindStock(stocks, machine));
    wanted.insert(stock);
  }
  v1::FindVolumesResponse response;
  for (const Stock& stock : stocks) {
    if (!wanted.empty() && !wanted.contains(&stock)) continue;
    for (const Engine::Volume& volume : stock.report.volumes()) {
      v1::VolumeInfo& info = *response.add_volumes() = Describe(stock, volume);
      const auto departure = stock.report.departures().find(volume.name());
      if (departure == stock.report.departures().end()) continue;
      info.set_moving_to(mirror_.Read([&](const ClusterView& view) {
        return view.MachineName(departure->second.target_id());
      }));
    }
    if (!stock.absence.empty()) response.add_warnings(std::string(RequirePresent(stock).message()));
    for (const std::string& name : Remembered(stock, request.with_paths()))
      (*response.add_volumes() = Describe(stock, {})).mutable_volume()->set_name(name);
  }
  std::stable_sort(
      response.mutable_volumes()->pointer_begin(), response.mutable_volumes()->pointer_end(),
      [](const auto* a, const auto* b) { return a->volume().name() < b->volume().name(); });
  return response;
}

absl::StatusOr<v1::RemoveVolumeResponse> Inventory::Remove(
    const v1::RemoveVolumeRequest& request) const {
  const std::string& volume = request.name().volume();
  if (volume.starts_with('/')) return ForgetPath(request.name());
  UC_ASSIGN_OR_RETURN(const Stock machine, Locate(request.name(), /*may_make=*/false));
  v1::RemoveVolumeResponse response;
  response.set_forgotten(request.forget() && !machine.absence.empty());
  const absl::Status removed = response.forgotten()
                                   ? absl::NotFoundError("")
                                   : Perform(machine, MakeTask(Task::KIND_REMOVE, volume)).status();
  if (!absl::IsNotFound(removed)) UC_RETURN_IF_ERROR(removed);
  if (!removed.ok() && !machine.holdings.contains(volume))
    return absl::NotFoundError(absl::StrCat(machine.name, " has no volume ", volume));
  UC_RETURN_IF_ERROR(NoteHolding(volume, machine, false));
  return response;
}

absl::StatusOr<v1::RemoveVolumeResponse> Inventory::ForgetPath(const v1::VolumeName& name) const {
  const std::vector<Stock> stocks = TakeStock();
  UC_ASSIGN_OR_RETURN(const Stock* machine, FindStock(stocks, name.machine()));
  const std::string& path = name.volume();
  if (!machine->paths.contains(path))
    return absl::NotFoundError(
        absl::StrCat("no service has mounted ", path, " on ", machine->name));
  UC_RETURN_IF_ERROR(mirror_.Update([&](const ClusterView& view, Transaction& write) {
    for (const auto& [id, row] : view.paths.Under(machine->id + "/")) {
      if (row.value.path() != path) continue;
      const v1::PathHolding& use = row.value;
      for (const auto& [replica, one] : view.ReplicasOf(use.project())) {
        if (one.value.service() != use.service() || one.value.machine_id() != machine->id) continue;
        const auto& spec =
            view.specs.Get(keys::SpecId(use.project(), one.value.revision(), use.service()));
        if (one.value.phase() == v1::Replica::PHASE_LEAVING ||
            !MachinePaths(spec.container()).contains(path))
          continue;
        return absl::FailedPreconditionError(absl::StrCat(
            path, " on ", machine->name, " is in use by ", replica, "; first: ",
            machine->absence.empty() ? absl::StrCat("uc rm ", use.service(), ".", use.project())
                                     : "uc machine rm " + machine->name));
      }
      write.deletes.push_back({keys::kPaths + id});
    }
    return absl::OkStatus();
  }));
  v1::RemoveVolumeResponse response;
  response.set_forgotten(true);
  return response;
}

absl::Status Inventory::Export(const v1::VolumeName& name, const ByteSink& sink) const {
  UC_ASSIGN_OR_RETURN(const Stock machine, Locate(name, /*may_make=*/false));
  UC_RETURN_IF_ERROR(RequirePresent(machine));
  if (!machine.Has(name.volume()))
    return absl::NotFoundError(absl::StrCat(machine.name, " has no volume ", name.volume()));
  return Perform(machine, MakeTask(Task::KIND_EXPORT, name.volume()), {.out = sink}).status();
}

absl::StatusOr<v1::VolumeInfo> Inventory::Import(const v1::VolumeName& name,
                                                 const ByteSource& source) const {
  UC_ASSIGN_OR_RETURN(const Stock machine, Locate(name, /*may_make=*/true));
  UC_ASSIGN_OR_RETURN(const v1::VolumeReport report,
                      Perform(machine, MakeTask(Task::KIND_IMPORT, name.volume()), {.in = source}));
  UC_RETURN_IF_ERROR(NoteHolding(name.volume(), machine, true));
  return Describe(machine, report.volumes(0));
}

}  // namespace uc
