# As it comes, the server polls its queues 20 times a second, which costs 100 ms a step.
history.transferProcessorMaxPollRPS:
  - value: 10000
system.enableActivityEagerExecution:
  - value: true
