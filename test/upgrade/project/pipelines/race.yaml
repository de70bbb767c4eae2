# In a retry both needs end at once, and `slow` would come first if the decision were lost.
pipeline: race
steps:
  - graph:
      nodes:
        slow: {do: {shell: {command: "until grep -q after effects/race; do sleep 0.1; done; sh effect race slow"}}}
        quick: {do: {shell: {command: sh effect race quick}}}
        first: {needs: [slow, quick], join: any, do: {shell: {command: !expr "'sh effect race after-' + join(keys(pipe), '')"}}}
      output: winner
  - graph:
      nodes:
        endless: {do: {shell: {command: "sh effect race endless; sleep 600"}}}
        last: {end: true, do: {shell: {command: "until grep -q endless effects/race; do sleep 0.1; done; sh effect race last"}}}
  - shell: {command: sh effect race past}
  - shell: {command: test -e fixed}
  - transform: {value: winner}
