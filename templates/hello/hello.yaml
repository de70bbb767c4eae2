# A first pipeline. It needs no model and no key.
#   qanat run hello -i name=Ada
pipeline: hello
description: Greets someone, and says what day it is.
inputs:
  name: {type: string, default: world, description: The name to greet}
steps:
  - shell: {command: date +%A, parse: text, output: day}
  - transform:
      value: "'Hello, ' + name + '! It is ' + day + '.'"
