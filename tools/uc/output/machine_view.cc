#include "tools/uc/output/machine_view.h"

#include "tools/uc/output/text.h"

namespace uc::cli {

std::string Availability(const v1::Machine& machine) {
  return machine.has_cordon() ? EnumWord(machine.cordon().stage()) : "active";
}

std::string MachineState(const v1::ListMachinesResponse::Entry& entry) {
  const v1::Machine::Membership membership = entry.machine().membership();
  if (membership == v1::Machine::MEMBERSHIP_ACTIVE) return entry.up() ? "up" : "down";
  return EnumWord(membership);
}

}  // namespace uc::cli
