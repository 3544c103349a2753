// Lists and runs the cases of the test file that is linked in, with GoogleTest.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "../serving/probes.h"
#include "../serving/red_zone.h"
#include "../serving/wire.h"

// GoogleTest's mkstemp. It asks for /tmp, where a confined worker may not write.
extern "C" int mkstemp_here(char* name) {
  if (!strncmp(name, "/tmp/", 5)) memcpy(name, "././/", 5);
  return mkostemp(name, 0);
}

namespace xarch {
namespace {

namespace fs = std::filesystem;
constexpr size_t kLogKept = 4000;

void StartGoogleTest() {
  static char name[] = "test", *arguments[] = {name, nullptr};
  int count = 1;
  testing::InitGoogleMock(&count, arguments);
}

std::string NameOf(const testing::TestInfo& test) {
  return std::string(test.test_suite_name()) + "." + test.name();
}

std::string EndOf(const fs::path& log) {
  std::ifstream file(log, std::ios::binary);
  const size_t size = fs::file_size(log);
  std::string text(std::min(size, kLogKept), '\0');
  file.seekg(size - text.size()).read(text.data(), text.size());
  return text;
}

// Writes down GoogleTest's results as they come. Its own files are lost in a crash.
class Recorder : public testing::EmptyTestEventListener {
 public:
  Recorder(const fs::path& folder, const Message& request)
      : log_(folder / "log"), results_(folder / "results"),
        seconds_each_(request["seconds_each"].asInt()),
        deadline_(time(nullptr) + request["seconds_to_start_in"].asInt()) {}

  void OnTestStart(const testing::TestInfo& test) override {
    fs::resize_file(log_, 0);
    alarm(seconds_each_);
    Write("started", NameOf(test));
    began_ = clock();
  }

  // Also those of a suite's set-up, which then count for its first case.
  void OnTestPartResult(const testing::TestPartResult& part) override {
    const std::string file = part.file_name() ? part.file_name() : "";
    const std::string place = file + ":" + std::to_string(part.line_number()) + ": ";
    if (part.failed()) Write("failed", place + part.message());
    if (part.skipped()) Write("skipped", part.message());
  }

  void OnTestEnd(const testing::TestInfo& test) override {
    if (const std::string overrun = TakeOverrun(); !overrun.empty()) Write("failed", overrun);
    if (test.result()->Skipped()) Write("skipped", "");
    for (const std::string& probe : TakeProbesMet()) Write("ran", probe);
    Write("took", std::to_string(double(clock() - began_) / CLOCKS_PER_SEC));
    Write("ended", test.result()->Failed() ? EndOf(log_) : "");
    if (time(nullptr) > deadline_) _exit(0);
  }

 private:
  void Write(const char* event, const std::string& text) {
    results_ << event << ' ' << text.size() << ' ' << text << std::flush;
  }

  const fs::path log_;
  std::ofstream results_;
  const int seconds_each_;
  const time_t deadline_;
  clock_t began_ = 0;
};

[[noreturn]] void RunCases(const fs::path& folder, const Message& request) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  alarm(request["seconds_each"].asInt());
  const int log = open((folder / "log").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  // As Bazel sets them. A test's data lies in the current folder.
  fs::create_directory(folder / "tmp");
  for (const char* name : {"TEST_TMPDIR", "TMPDIR"}) setenv(name, (folder / "tmp").c_str(), 1);
  setenv("TEST_SRCDIR", fs::current_path().c_str(), 1);
  setenv("TEST_WORKSPACE", ".", 1);
  StartGoogleTest();
  std::string filter;
  for (const Json::Value& name : request["names"]) {
    for (const char letter : name.asString()) filter += strchr(":-", letter) ? '?' : letter;
    filter += ':';
  }
  GTEST_FLAG_SET(filter, filter);
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new Recorder(folder, request));
  (void)RUN_ALL_TESTS();
  _exit(0);
}

XARCH_OPERATION(list_test_cases) {
  StartGoogleTest();
  const testing::UnitTest& program = *testing::UnitTest::GetInstance();
  reply["names"] = Json::arrayValue;
  for (int at = 0; at < program.total_test_suite_count(); ++at) {
    const testing::TestSuite& suite = *program.GetTestSuite(at);
    for (int each = 0; each < suite.total_test_count(); ++each) {
      reply["names"].append(NameOf(*suite.GetTestInfo(each)));
    }
  }
  return absl::OkStatus();
}

// In a process of their own, so that a crash leaves this one to tell of it.
XARCH_OPERATION(run_test_cases) {
  const fs::path folder = fs::absolute(".run");
  fs::create_directory(folder);
  const pid_t child = fork();
  if (child == 0) RunCases(folder, request);
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) throw std::runtime_error("cannot run a process");
  reply["status"] = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
  reply["log"] = reply.AddBytes(EndOf(folder / "log"));
  reply["events"] = Json::arrayValue;
  std::ifstream results(folder / "results", std::ios::binary);
  std::string event;
  for (size_t size; (results >> event >> size).ignore();) {
    std::string text(size, '\0');
    results.read(text.data(), size);
    if (event == "ran") {
      reply["ran"].append(text);
    } else {
      Json::Value& pair = reply["events"].append(Json::arrayValue);
      pair.append(event);
      pair.append(reply.AddBytes(text));
    }
  }
  fs::remove_all(folder);
  return absl::OkStatus();
}

}  // namespace
}  // namespace xarch
