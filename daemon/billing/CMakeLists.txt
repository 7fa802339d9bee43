spillway_library(daemon_billing
  cost_bound.cpp head_signer.cpp late_cancels.cpp metering.cpp outbox.cpp readings.cpp
  PUBLIC spillway::daemon_state)
