#include "base/accept_loop.h"

#include <sys/socket.h>

#include <cerrno>
#include <utility>

#include "base/pipes.h"
#include "base/status.h"

namespace uc {

absl::Status AcceptLoop(const Fd& listener, Accepted mode, const Cancellation& stopping,
                        absl::FunctionRef<void(const std::shared_ptr<Fd>& connection)> handle) {
  SetBlocking(listener, false);
  const InputWaiter waiter(stopping);
  while (!stopping.cancelled()) {
    if (Fd connection = CloseOnExec(accept(listener.get(), nullptr, nullptr)); connection.valid()) {
      SetBlocking(connection, mode == Accepted::kBlocking);
      handle(std::make_shared<Fd>(std::move(connection)));
    } else if (errno == EAGAIN) {
      const absl::Status waited = waiter.Await(listener.get());
      if (!absl::IsCancelled(waited)) UC_RETURN_IF_ERROR(Annotate(waited, "accepting connections"));
    } else {
      // The process is most likely out of descriptors. The connection waits in the queue meanwhile.
      stopping.Sleep(absl::Milliseconds(50));
    }
  }
  return absl::OkStatus();
}

}  // namespace uc
