// The functions that CubeCL's LLVM compiler builds in C and C++ when it downloads its own LLVM.
// These need only the C interface of a shared libLLVM, and none of its headers.
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

void *LLVMGetModuleContext(void *module);
void *LLVMCreateMemoryBufferWithMemoryRangeCopy(const char *data, size_t len, const char *name);
void LLVMDisposeMemoryBuffer(void *buffer);
int LLVMParseBitcodeInContext2(void *context, void *buffer, void **module);
void *LLVMGetFirstFunction(void *module);
void *LLVMGetNextFunction(void *function);
int LLVMIsDeclaration(void *function);
void LLVMSetLinkage(void *function, int linkage);
int LLVMLinkModules2(void *into, void *from);

// LLVMLinkOnceODRLinkage: the linker takes such a function only if something calls it.
enum { LINK_IF_CALLED = 3 };

char *cubecl_link_device_bitcode(void *module, const char *data, size_t len) {
  void *library;
  void *buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(data, len, "libdevice");
  int failed = LLVMParseBitcodeInContext2(LLVMGetModuleContext(module), buffer, &library);
  LLVMDisposeMemoryBuffer(buffer);
  if (failed) return strdup("this is no LLVM bitcode");
  for (void *each = LLVMGetFirstFunction(library); each; each = LLVMGetNextFunction(each))
    if (!LLVMIsDeclaration(each)) LLVMSetLinkage(each, LINK_IF_CALLED);
  return LLVMLinkModules2(module, library) ? strdup("the bitcode cannot be linked") : NULL;
}

void cubecl_free_message(char *message) { free(message); }

// CubeCL sets one option, for atomics, which no kernel of ours has. It accepts a refusal.
bool cubecl_set_llvm_option(const char *name, const char *value) { return false; }

// Only CubeCL's CPU runtime calls these. A result of 1 says that there is no native target.
int LLVM_InitializeNativeTarget(void) { return 1; }
int LLVM_InitializeNativeAsmParser(void) { return 1; }
int LLVM_InitializeNativeAsmPrinter(void) { return 1; }
int LLVM_InitializeNativeDisassembler(void) { return 1; }
