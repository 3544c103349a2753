// Bazel generates this header; the value is its default.
#pragma once

#define TF_OPTION_REGISTRATION_V2() 0
