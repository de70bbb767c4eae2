# Writes an index of the files that git tracks, with a summary of each folder and of the whole.
# It needs git, and a model in qanat.yaml unless summarise is false.
#   qanat run index_code -i path=src
pipeline: index_code
description: Indexes the repository's files by folder, and asks a model to summarise them.
inputs:
  path: {type: string, default: ., description: The folder to index}
  to: {type: string, default: CODE_INDEX.md, description: The file to write. It is replaced each time}
  summarise: {type: bool, default: true}
strict: true
steps:
  - shell:
      # With -z git does not quote unusual names.
      command: git ls-files -z | tr '\0' '\n'
      cwd: !expr path
      parse: lines
      idempotent: true
      output: files
  - shell:
      command: sed -n 's|/.*|/|p' | sort -u
      stdin: !expr join(files, '\n')
      parse: lines
      idempotent: true
      output: folders
  - transform:
      value: |
        filter([{name: './', files: filter(files, file -> not contains(file, '/'))}] +
               map(folders, name -> {name: name, files: filter(files, file -> slice(file, 0, count(split(name, ''))) == name)}),
               area -> area.files)
      output: areas

  - for_each:
      over: areas
      max_parallel: 4
      on_error: retry(1)
      do:
        steps:
          - transform: {value: "slice(item.files, 0, 200)", output: sample}
          - agent:
              if: summarise
              prompt: |
                Say in one paragraph what the folder {item.name} is for, and where a newcomer should start reading. Read
                a few of its files first. These are among them: {ctx.sample}
              cwd: !expr path
              output: summary
          - transform:
              value: "{name: item.name, summary: get(ctx, 'summary', ''), files: item.files}"
      collect: {transform: {value: pipe}}
      output: index

  - transform: {value: "map(index, area -> area.name + ': ' + area.summary)", output: summaries}
  - agent:
      if: summarise and index
      prompt: "From these notes on its folders, describe in two paragraphs what this code does and how it is built: {pipe}"
      capabilities: {tools: []}
      output: overview

  - transform:
      value: |
        join(filter(['# Code index', get(ctx, 'overview')] +
                    flatten(map(index, area -> ['## ' + area.name, area.summary, '- ' + join(area.files, '\n- ')])),
                    part -> part), '\n\n') + '\n'
      output: page
  - tool: {name: file__write, args: {path: !expr to, content: !expr page}, output: written}
  - transform: {value: "{path: to, files: count(files), folders: count(index)}"}
