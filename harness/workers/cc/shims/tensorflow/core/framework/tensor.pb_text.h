// Bazel generates this header. attr_value.pb_text.h has all that is used from it.
