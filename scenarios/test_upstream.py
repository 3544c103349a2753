"""TensorFlow's own tests pass on s390x, wherever they pass on amd64.

`quick` has those of the code that swaps and stores tensors, and of TFLite's loading.
"""

from harness import upstream_tests

QUICK = """
    tensorflow/core/framework/tensor_slice_test.cc
    tensorflow/core/framework/tensor_test.cc
    tensorflow/core/kernels/parse_tensor_test.cc
    tensorflow/core/util/saved_tensor_slice_util_test.cc
    tensorflow/core/util/tensor_bundle/tensor_bundle_test.cc
    tensorflow/core/util/tensor_slice_reader_test.cc
    tensorflow/core/util/tensor_slice_writer_test.cc
    tensorflow/lite/core/api/flatbuffer_conversions_test.cc
    tensorflow/lite/core/tools/verifier_test.cc
    tensorflow/lite/string_util_test.cc
"""
# They fill 4 and 9 GB.
TOO_LARGE = "TensorBundleTest.StringTensors EmbeddingLookupOpTest.LargeTableTest"

upstream_test = upstream_tests(quick=QUICK, too_large=TOO_LARGE)
