// Sends sanitizer reports to files. The environment cannot do that: workers start without one.
// The link order goes unchecked because the clock tests preload libfaketime.
extern "C" {
const char* __asan_default_options() { return "verify_asan_link_order=0:log_path=" LOG_PATH; }
const char* __tsan_default_options() { return "log_path=" LOG_PATH; }
const char* __ubsan_default_options() { return "print_stacktrace=1:log_path=" LOG_PATH; }
}
