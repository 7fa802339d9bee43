// What the portable programs need and glibc 2.28 lacks, and what they leave out of libcurl.
#include <pthread.h>

#include <chrono>
#include <ctime>

namespace {

std::chrono::nanoseconds length_of(const timespec& time) {
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

std::chrono::nanoseconds now_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return length_of(time);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-*, misc-use-internal-linkage): glibc's.
extern "C" {

char __libc_single_threaded = 0;

// A step of the wall clock moves this one wait's end. The C++ library checks its own clock after
// it.
int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* deadline) {
  using namespace std::chrono;
  const nanoseconds left = length_of(*deadline) - now_on(clock);
  const nanoseconds end = now_on(CLOCK_REALTIME) + left;
  const timespec until{duration_cast<seconds>(end).count(), (end % seconds{1}).count()};
  return pthread_cond_timedwait(condition, mutex, &until);
}

// It stands for each function of a library that libcurl or libpq needs only for other protocols.
void* spillway_left_out() { return nullptr; }

// libpq asks for Kerberos's credentials before each connection, and 0 would say that it has them.
unsigned spillway_no_credentials() { return 7U << 16U; }  // GSS_S_NO_CRED
}
// NOLINTEND(bugprone-reserved-identifier, readability-*, misc-use-internal-linkage)
