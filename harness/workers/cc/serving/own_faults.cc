// A bad access by our own code ends the worker with a status, which the host calls an error.
// Any other keeps its signal, which the host calls TensorFlow's crash.
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdint>
#include <initializer_list>

// The linker defines these for the section that wire.h begins.
extern "C" const char __start_xarch_own[], __stop_xarch_own[];

namespace {

uintptr_t InstructionAddress(const ucontext_t& context) {
#ifdef __s390x__
  return context.uc_mcontext.psw.addr;
#else
  return context.uc_mcontext.gregs[REG_RIP];
#endif
}

void OnFault(int number, siginfo_t* about, void* context) {
  const uintptr_t address = InstructionAddress(*static_cast<ucontext_t*>(context));
  if (address >= reinterpret_cast<uintptr_t>(__start_xarch_own) &&
      address < reinterpret_cast<uintptr_t>(__stop_xarch_own)) {
    constexpr char kWords[] = "worker: a fault in tf-crossarch's own code\n";
    write(STDERR_FILENO, kWords, sizeof kWords - 1);
    _exit(2);
  }
  // The ledger excuses no bare signal, so this says what more is known.
  if (number == SIGSEGV && about->si_code == SEGV_ACCERR) {
    constexpr char kWords[] = "worker: the memory is mapped, but not for this access\n";
    write(STDERR_FILENO, kWords, sizeof kWords - 1);
  }
  raise(number);
}

const bool installed = [] {
  struct sigaction action = {};
  action.sa_sigaction = OnFault;
  action.sa_flags = SA_SIGINFO | SA_RESETHAND;
  for (int number : {SIGBUS, SIGFPE, SIGILL, SIGSEGV}) sigaction(number, &action, nullptr);
  return true;
}();

}  // namespace
