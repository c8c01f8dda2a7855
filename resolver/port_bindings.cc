#include "resolver/port_bindings.h"

#include <map>
#include <string>
#include <tuple>

#include "resolver/port_syntax.h"

namespace uc {

std::vector<PortBinding> PortBindings(
    const google::protobuf::RepeatedPtrField<v1::PortSpec>& ports) {
  // The key holds the values that all ports of one range share.
  using Range = std::tuple<uint32_t, int, int, std::string, int64_t>;
  std::map<Range, std::multimap<uint32_t, const v1::PortSpec*>> ranges;
  for (const v1::PortSpec& port : ports) {
    const bool single = port.range_start() == 0;
    ranges[{single ? port.container_port() : port.range_start(), port.protocol(), port.mode(),
            port.host_address(), int64_t{PublishedPort(port)} - port.container_port()}]
        .emplace(port.container_port(), &port);
  }
  std::vector<PortBinding> bindings;
  for (const auto& [range, members] : ranges) {
    uint32_t next = 0;
    for (const auto& [number, port] : members) {
      if (next != 0 && number == next) {
        ++bindings.back().count;
      } else {
        bindings.push_back({*port});
      }
      next = number + 1;
    }
  }
  return bindings;
}

}  // namespace uc
