#include "base/threads.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/log.h"

namespace uc {

Worker::Worker(Pass pass) : thread_([this, pass = std::move(pass)] { Loop(pass); }) {}

Worker::~Worker() {
  stopping_.Cancel();
  Wake();
  thread_.join();
}

void Worker::Wake() {
  const absl::MutexLock lock(&mutex_);
  woken_ = true;
}

void Worker::Loop(const Pass& pass) {
  while (!stopping_.cancelled()) {
    const absl::Duration delay = pass(stopping_);
    const absl::MutexLock lock(&mutex_);
    mutex_.AwaitWithTimeout(absl::Condition(&woken_), delay);
    woken_ = false;
  }
}

Worker::Pass RetryOnFailure(std::string activity,
                            std::function<absl::Status(const Cancellation&)> work,
                            absl::Duration delay) {
  return [activity = std::move(activity), work = std::move(work),
          delay](const Cancellation& stopping) {
    const absl::Status status = work(stopping);
    LogIfError(activity, status);
    return status.ok() ? absl::InfiniteDuration() : delay;
  };
}

TaskGroup::~TaskGroup() {
  stopping_.Cancel();
  Wait();
}

void TaskGroup::Run(std::function<void(const Cancellation&)> task) {
  const absl::MutexLock lock(&mutex_);
  if (stopping_.cancelled()) return;
  tasks_.remove_if([](Task& old) {
    if (old.done) old.thread.join();
    return old.done;
  });
  Task& entry = tasks_.emplace_back();
  entry.thread = std::thread([this, &entry, task = std::move(task)]() mutable {
    task(stopping_);
    // Destroy the task's captures now, because Run may later join this thread under the mutex.
    task = nullptr;
    const absl::MutexLock finishing(&mutex_);
    entry.done = true;
  });
}

void TaskGroup::Wait() {
  std::list<Task> tasks;
  {
    const absl::MutexLock lock(&mutex_);
    tasks.swap(tasks_);
  }
  for (Task& task : tasks) task.thread.join();
}

void ForEachInParallel(size_t count, size_t width, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  TaskGroup threads;
  for (size_t thread = 0; thread < std::min(count, width); ++thread) {
    threads.Run([&](const Cancellation& /*stopping*/) {
      for (size_t index = next++; index < count; index = next++) work(index);
    });
  }
  threads.Wait();
}

}  // namespace uc
