pipeline: slices
steps:
  - for_each:
      over: items
      max_parallel: 4
      on_error: abort
      do: {shell: {if: item != null, command: !expr "'sh effect slices ' + item.name + ' ' + item.mode"}}
      collect: {transform: {value: "filter(pipe, each -> each != null)"}}
