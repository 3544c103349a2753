// In a file of its own, since not every tree has it or can compile it.
#include "../loaders.h"

XARCH_LOADER(VerifyAndBuildFromFileDescriptor, file.descriptor, nullptr)
