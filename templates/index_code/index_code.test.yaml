stubs:
  - {step: files, result: [README.md, src/a.ts, src/lib/b.ts]}
  - {step: folders, result: [src/]}
  - {step: written, result: {}}
tests:
  - name: summarises each folder and the whole
    stubs:
      - {step: summary, results: [The manual., The code.]}
      - {step: overview, result: A small library.}
    expect:
      output: {path: CODE_INDEX.md, files: 3, folders: 2}
      that: ["contains(page, '## src/\\n\\nThe code.\\n\\n- src/a.ts')"]

  - name: needs no model for a bare index
    input: {summarise: false}
    expect:
      stores:
        page: "# Code index\n\n## ./\n\n- README.md\n\n## src/\n\n- src/a.ts\n- src/lib/b.ts\n"
