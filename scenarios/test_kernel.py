"""An op gives the same shapes, dtypes and values on both CPUs.

The night sweeps every op. `quick` has those that hash, decode or parse bytes, those that take an
integer of more than one width, some arithmetic, and those that most models have, so that `verify`
finds them compiled.
"""

from collections.abc import Sequence

from harness import Call, Client, Tensor, kernels, sweep

TENSORFLOW_OPS = """
    AsString Bitcast DecodeAndCropJpeg DecodeBase64 DecodeBmp DecodeCSV DecodeCompressed DecodeGif
    DecodeImage DecodeJpeg DecodePaddedRaw DecodePng DecodeRaw DecodeWav EncodeBase64 EncodeWav
    ExtractJpegShape Fingerprint ParseExampleV2 ParseSequenceExampleV2 RaggedCross
    SerializeManySparse SerializeSparse SparseCross SparseCrossHashed SparseCrossV2
    StringToHashBucket StringToHashBucketFast StringToHashBucketStrong StringToNumber
    TensorSummaryV2 UnicodeDecode UnicodeDecodeWithOffsets UnicodeEncode UnicodeScript
    UnicodeTranscode

    ArgMax ArgMin BroadcastArgs BroadcastTo ConcatV2 Cumprod Cumsum ExpandDims Fill Gather GatherNd
    GatherV2 InvertPermutation ListDiff OneHot Pad PadV2 RaggedRange Range Reshape ReverseSequence
    ReverseV2 Roll Shape ShapeN Size Slice SparseReorder SparseSegmentSumWithNumSegments
    SparseToDense Split SplitV StringNGrams Substr Sum Tile TopKV2 Transpose Unique UniqueV2
    UniqueWithCountsV2 UnravelIndex

    AddV2 Bucketize Pack Rank Squeeze StringLength Unpack

    BiasAdd Conv2D DepthwiseConv2dNative MatMul Maximum MaxPool Mul RealDiv Relu Rsqrt Softmax Sqrt
    StridedSlice Sub
"""
TFLITE_OPS = """
    ABS ADD ADD_N ARG_MAX ARG_MIN ATAN2 AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND BITCAST
    BITWISE_XOR BROADCAST_ARGS BROADCAST_TO BUCKETIZE CAST CEIL COMPLEX_ABS CONCATENATION CONV_2D
    CONV_3D CONV_3D_TRANSPOSE COS CUMSUM DENSIFY DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE DILATE
    DIV DYNAMIC_UPDATE_SLICE ELU EMBEDDING_LOOKUP EMBEDDING_LOOKUP_SPARSE EQUAL EXP EXPAND_DIMS
    FAKE_QUANT FILL FLOOR FLOOR_DIV FLOOR_MOD FULLY_CONNECTED GATHER GATHER_ND GELU GREATER
    GREATER_EQUAL HARD_SWISH HASHTABLE_LOOKUP IMAG L2_NORMALIZATION L2_POOL_2D LEAKY_RELU LESS
    LESS_EQUAL LOCAL_RESPONSE_NORMALIZATION LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC
    LOG_SOFTMAX LSH_PROJECTION MATRIX_DIAG MATRIX_SET_DIAG MAXIMUM MAX_POOL_2D MEAN MINIMUM
    MIRROR_PAD MUL MULTINOMIAL Mfcc NEG NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 NOT_EQUAL
    ONE_HOT PACK PAD PADV2 POW PRELU QUANTIZE RANDOM_STANDARD_NORMAL RANDOM_UNIFORM RANGE RANK REAL
    REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1
    RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_SEQUENCE REVERSE_V2 RIGHT_SHIFT RNN
    ROUND RSQRT SCATTER_ND SEGMENT_SUM SELECT SELECT_V2 SHAPE SIGN SIN SKIP_GRAM SLICE SOFTMAX
    SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPARSE_TO_DENSE SPLIT SPLIT_V SQRT SQUARE SQUARED_DIFFERENCE
    SQUEEZE STABLEHLO_ADD STABLEHLO_AND STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_MULTIPLY
    STABLEHLO_PAD STABLEHLO_RNG_BIT_GENERATOR STABLEHLO_SHIFT_LEFT STRIDED_SLICE SUB SUM SVDF TANH
    TILE TOPK_V2 TRANSPOSE TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_RNN UNIQUE UNPACK
    UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM WHERE
    ZEROS_LIKE
"""


@sweep(readers=[kernels.in_session], runtime="tensorflow", quick=TENSORFLOW_OPS)
def kernel_tensorflow(_: Client, client: Client, calls: Sequence[Call]) -> list[dict[str, Tensor]]:
    return kernels.in_session(client, calls)


@sweep(
    readers=[kernels.in_interpreter],
    runtime="tflite",
    quick=TFLITE_OPS,
    always_fed="bfloat16 string",
)
def kernel_tflite(wheel: Client, client: Client, calls: Sequence[Call]) -> list[dict[str, Tensor]]:
    return kernels.in_interpreter(client, wheel, calls)
