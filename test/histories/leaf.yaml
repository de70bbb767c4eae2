pipeline: leaf
steps:
  - shell: {command: echo leaf}
