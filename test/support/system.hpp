// Looking at processes, and taking facilities away from them.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace pageio::test {

// For what the library does in the background and announces to nobody. The test's time-out ends it.
void wait_until(const std::function<bool()>& condition);

// Returns once every other thread of this process is asleep or gone.
void wait_until_others_sleep();

// The letter that ps shows, or 0 if there is no such process.
char process_state(int id);
bool is_alive(int id);

// Returns once every thread of it has stopped.
void stop_process(int id);

std::vector<std::string> open_descriptors(int process);

// Makes a system call fail with `error` from now on, in this thread and whatever it starts.
void forbid_system_call(int number, int error);

// Runs `body` in a new process, where it may wreck what it likes. Its failures fail the test.
void in_own_process(const std::function<void()>& body);

}  // namespace pageio::test
