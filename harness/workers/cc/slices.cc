// Slice keys, slice specifications and the copy between two slices of one tensor.
#include <stdexcept>

#include "tensorflow/core/util/saved_tensor_slice_util.h"
#include "tensorflow/core/util/tensor_slice_util.h"
#include "tensors.h"

// If TensorFlow's templates were inlined here, a crash in them would count as ours.
#pragma clang optimize off

namespace xarch {
namespace {

namespace checkpoint = tensorflow::checkpoint;
using tensorflow::Tensor;
using tensorflow::TensorShape;
using tensorflow::TensorSlice;

TensorSlice SliceFrom(const Json::Value& extents) {
  TensorSlice slice(extents.size());
  for (int d = 0; d < slice.dims(); ++d) {
    slice.set_start(d, extents[d][0].asInt64());
    slice.set_length(d, extents[d][1].asInt64());
  }
  return slice;
}

Json::Value ExtentsOf(const TensorSlice& slice) {
  Json::Value extents(Json::arrayValue);
  for (int d = 0; d < slice.dims(); ++d) {
    extents[d].append(Json::Int64{slice.start(d)});
    extents[d].append(Json::Int64{slice.length(d)});
  }
  return extents;
}

Json::Value SizesOf(const TensorShape& shape) {
  Json::Value sizes(Json::arrayValue);
  for (int64_t size : shape.dim_sizes()) sizes.append(Json::Int64{size});
  return sizes;
}

XARCH_OPERATION(encode_slice_keys) {
  for (const Json::Value& key : request["keys"]) {
    const std::string name(request.Bytes(key["name"]));
    reply["codes"].append(
        reply.AddBytes(checkpoint::EncodeTensorNameSlice(name, SliceFrom(key["extents"]))));
  }
  return absl::OkStatus();
}

// A code or specification that TensorFlow rejects is answered with null.
XARCH_OPERATION(decode_slice_keys) {
  for (const Json::Value& code : request["codes"]) {
    std::string name;
    TensorSlice slice;
    Json::Value key;
    if (checkpoint::DecodeTensorNameSlice(std::string(request.Bytes(code)), &name, &slice).ok()) {
      key["name"] = reply.AddBytes(name);
      key["extents"] = ExtentsOf(slice);
    }
    reply["keys"].append(key);
  }
  return absl::OkStatus();
}

XARCH_OPERATION(parse_slice_specs) {
  for (const Json::Value& spec : request["specs"]) {
    TensorShape whole, part;
    TensorSlice slice;
    Json::Value parsed;
    if (checkpoint::ParseShapeAndSlice(spec.asString(), &whole, &slice, &part).ok()) {
      parsed.append(SizesOf(whole));
      parsed.append(ExtentsOf(slice));
      parsed.append(SizesOf(part));
    }
    reply["parsed"].append(parsed);
  }
  return absl::OkStatus();
}

// The source goes through the saved form of its type, as it does in a V1 checkpoint:
// that is the only way into the half and string specialisations.
template <typename T>
bool CopySlice(const TensorShape& shape, const TensorSlice& from, const TensorSlice& to,
               const Tensor& source, Tensor& destination) {
  tensorflow::TensorProto saved;
  checkpoint::Fill(source.flat<T>().data(), source.NumElements(), &saved);
  return tensorflow::CopyDataFromTensorSliceToTensorSlice(
      shape, from, to, checkpoint::TensorProtoData<T>(saved), destination.flat<T>().data());
}

XARCH_OPERATION(copy_slices) {
  for (const Json::Value& copy : request["copies"]) {
    TensorShape shape;
    for (const Json::Value& size : copy["shape"]) shape.AddDim(size.asInt64());
    const Tensor source = GetTensor(request, copy["source"]);
    Tensor destination = GetTensor(request, copy["destination"]);
    const auto copy_as = [&](auto element) {
      return CopySlice<decltype(element)>(shape, SliceFrom(copy["from"]), SliceFrom(copy["to"]),
                                          source, destination);
    };
    switch (source.dtype()) {
      case tensorflow::DT_HALF: reply["overlaps"].append(copy_as(Eigen::half())); break;
      case tensorflow::DT_STRING: reply["overlaps"].append(copy_as(tensorflow::tstring())); break;
      case tensorflow::DT_INT16: reply["overlaps"].append(copy_as(int16_t())); break;
      case tensorflow::DT_INT32: reply["overlaps"].append(copy_as(int32_t())); break;
      case tensorflow::DT_INT64: reply["overlaps"].append(copy_as(int64_t())); break;
      default: throw std::runtime_error("copy_slices is not built for this dtype");
    }
    reply["tensors"].append(AddTensor(reply, destination));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace xarch
