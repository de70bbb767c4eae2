# Enough evaluation to fill a history, so that every kind of loop rolls over into children.
pipeline: long
steps:
  - for_each:
      over: items + [1000, 1001]
      on_error: abort
      do:
        steps:
          - shell: {if: item == 999, command: sleep 1}
          - shell: {if: item > 995, command: "true"}
          - transform: {value: "0"}
      collect: {transform: {value: count(pipe)}}
  - fold:
      over: slice(items, 0, 30)
      init: "0"
      do: {transform: {value: "count(map(items, a -> sum(map(items, b -> b))))"}}
      output: total
  - for_each: {items: [1, 2], on_error: abort, do: {shell: {command: "true"}}, collect: {transform: {value: pipe}}}
  - graph:
      nodes:
        only: {do: {call: {pipeline: leaf}}}
  - call: {pipeline: wide}
  - steps: [&one {transform: {value: "1"}}, *one, *one, *one, *one, *one, *one, *one]
