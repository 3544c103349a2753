// What a test includes, parsed once: the usual headers of its part of the tree, and GoogleTest.
#include XARCH_USUAL

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#ifdef XARCH_HELPER
#include XARCH_HELPER
#endif
