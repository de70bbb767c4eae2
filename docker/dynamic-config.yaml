# By default, the server polls its queues 20 times a second, which adds 100 ms to each step.
history.transferProcessorMaxPollRPS:
  - value: 10000
system.enableActivityEagerExecution:
  - value: true
