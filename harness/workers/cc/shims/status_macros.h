// TensorFlow's Bazel build patches these into GoogleTest.
#include "absl/status/status_matchers.h"

#define XARCH_JOIN(a, b) a##b
#define XARCH_NAMED(line) XARCH_JOIN(status_or_, line)
#ifndef EXPECT_OK
#define EXPECT_OK(status) EXPECT_THAT(status, ::absl_testing::IsOk())
#define ASSERT_OK(status) ASSERT_THAT(status, ::absl_testing::IsOk())
#endif
#define ASSERT_OK_AND_ASSIGN(target, source) \
  auto XARCH_NAMED(__LINE__) = (source);     \
  ASSERT_OK(XARCH_NAMED(__LINE__));          \
  target = *std::move(XARCH_NAMED(__LINE__))
